# What each alert means, and what to do about it, is in docs/operations.md.
groups:
  - name: larder
    rules:
      # The second half catches what happened before a new series' first scrape.
      - alert: LarderDownloadsLost
        expr: |
          sum by (job, counter_family) (
            increase(larder_counter_emits_total{column="downloads_count", result=~"dropped|panicked"}[10m]) > 0
            or
            (larder_counter_emits_total{column="downloads_count", result=~"dropped|panicked"} > 0
              unless larder_counter_emits_total offset 10m)
          )
        labels: {severity: critical}
        annotations:
          summary: Downloads of {{ $labels.counter_family }} were not counted. This loss stays.

      - alert: LarderCounterDrift
        expr: |
          sum by (job, counter_family) (
            increase(larder_counter_reconciliation_drift_total[1h]) > 0
            or
            (larder_counter_reconciliation_drift_total > 0 unless larder_counter_reconciliation_drift_total offset 1h)
          )
        labels: {severity: warning}
        annotations:
          summary: A recount repaired {{ $labels.counter_family }}. It has healed, but points to a bug or a manual edit.

      - alert: LarderDrainStalled
        expr: max by (job, counter_family) (larder_counter_oldest_unapplied_seconds) > 120
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Counts of {{ $labels.counter_family }} are not reaching the database.

      - alert: LarderDrainJobsFailing
        expr: sum by (job, counter_family) (rate(larder_counter_drain_chunk_bailed_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Drain jobs for {{ $labels.counter_family }} keep failing.

      - alert: LarderCountersFallingBack
        expr: sum by (job) (rate(larder_counter_fallbacks_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Nodes are writing their own counts, because Redis or the jobs are not.

      - alert: LarderReconciliationOverdue
        expr: min by (job, counter_family) (larder_counter_reconciliation_backlog) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Some of {{ $labels.counter_family }} has gone two intervals without a recount.

      - alert: LarderCollectionRefusing
        expr: max by (job) (larder_gc_refusing) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The blob store does not match the database, so nothing is collected.

      # Metrics need a token, and checking one needs the database.
      - alert: LarderNodeUnreachable
        expr: up{job="larder"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is down, or has lost its database."
