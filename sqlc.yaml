version: "2"
sql:
  - engine: postgresql
    schema: internal/store/migrations
    queries: internal/store/queries
    gen:
      go:
        package: db
        out: internal/store/db
        sql_package: database/sql
        omit_sqlc_version: true
        omit_unused_structs: true
        query_parameter_limit: 1
        initialisms: [id, md5, sha1, sha256, sha512, url]
        overrides:
          - column: "*.*_at"
            go_type: {type: Time}
          - db_type: json
            go_type: string
          - db_type: pg_catalog.json
            go_type: string
