CREATE INDEX audit_log_by_repository ON audit_log (repository_id, id);
