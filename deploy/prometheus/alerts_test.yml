# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: one dropped download alerts, and other columns do not
    interval: 1m
    input_series:
      - series: 'larder_counter_emits_total{counter_family="repo_downloads", column="downloads_count", result="dropped"}'
        values: '0x19 1x30'
      - series: 'larder_counter_emits_total{counter_family="repo_downloads", column="downloads_count", result="ok"}'
        values: '0+100x50'
      - series: 'larder_counter_emits_total{counter_family="version_downloads", column="last_used_at", result="dropped"}'
        values: '0+5x50'
    promql_expr_test:
      - expr: count by (counter_family) (ALERTS{alertname="LarderDownloadsLost", alertstate="firing"})
        eval_time: 19m
        exp_samples: []
      - expr: count by (counter_family) (ALERTS{alertname="LarderDownloadsLost", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{counter_family="repo_downloads"}', value: 1}]
      - expr: count by (counter_family) (ALERTS{alertname="LarderDownloadsLost", alertstate="firing"})
        eval_time: 45m
        exp_samples: []

  - name: a panic before the first scrape alerts
    interval: 1m
    input_series:
      - series: 'larder_counter_emits_total{counter_family="version_downloads", column="downloads_count", result="panicked"}'
        values: '_x20 1x30'
    promql_expr_test:
      - expr: count by (counter_family) (ALERTS{alertname="LarderDownloadsLost", alertstate="firing"})
        eval_time: 21m
        exp_samples: [{labels: '{counter_family="version_downloads"}', value: 1}]
      - expr: count by (counter_family) (ALERTS{alertname="LarderDownloadsLost", alertstate="firing"})
        eval_time: 45m
        exp_samples: []

  - name: any drift alerts
    interval: 1m
    input_series:
      - series: 'larder_counter_reconciliation_drift_total{counter_family="repo_scoped", column="size_bytes"}'
        values: '0x69 1x90'
    promql_expr_test:
      - expr: count by (counter_family) (ALERTS{alertname="LarderCounterDrift", alertstate="firing"})
        eval_time: 69m
        exp_samples: []
      - expr: count by (counter_family) (ALERTS{alertname="LarderCounterDrift", alertstate="firing"})
        eval_time: 71m
        exp_samples: [{labels: '{counter_family="repo_scoped"}', value: 1}]
      - expr: count by (counter_family) (ALERTS{alertname="LarderCounterDrift", alertstate="firing"})
        eval_time: 150m
        exp_samples: []

  - name: a short wait is no stall
    interval: 1m
    input_series:
      - series: 'larder_counter_oldest_unapplied_seconds{counter_family="repo_downloads"}'
        values: '4 70 130 4 4 60+60x10'
    promql_expr_test:
      - expr: count by (counter_family) (ALERTS{alertname="LarderDrainStalled", alertstate="firing"})
        eval_time: 6m
        exp_samples: []
      - expr: count by (counter_family) (ALERTS{alertname="LarderDrainStalled", alertstate="firing"})
        eval_time: 11m
        exp_samples: [{labels: '{counter_family="repo_downloads"}', value: 1}]

  - name: jobs must keep failing
    interval: 1m
    input_series:
      - series: 'larder_counter_drain_chunk_bailed_total{counter_family="repo_downloads"}'
        values: '0 3x29 3+12x30'
    promql_expr_test:
      - expr: count by (counter_family) (ALERTS{alertname="LarderDrainJobsFailing", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (counter_family) (ALERTS{alertname="LarderDrainJobsFailing", alertstate="firing"})
        eval_time: 50m
        exp_samples: [{labels: '{counter_family="repo_downloads"}', value: 1}]

  - name: a change of leader is no lasting fall-back
    interval: 1m
    input_series:
      - series: 'larder_counter_fallbacks_total{counter_family="repo_downloads"}'
        values: '0 9x29 9+60x30'
    promql_expr_test:
      - expr: count by (counter_family) (ALERTS{alertname="LarderCountersFallingBack", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (counter_family) (ALERTS{alertname="LarderCountersFallingBack", alertstate="firing"})
        eval_time: 50m
        exp_samples: [{labels: '{}', value: 1}]

  - name: a backlog must last
    interval: 1m
    input_series:
      - series: 'larder_counter_reconciliation_backlog{counter_family="repo_scoped"}'
        values: '5x9 0x9 2x40'
    promql_expr_test:
      - expr: count by (counter_family) (ALERTS{alertname="LarderReconciliationOverdue", alertstate="firing"})
        eval_time: 35m
        exp_samples: []
      - expr: count by (counter_family) (ALERTS{alertname="LarderReconciliationOverdue", alertstate="firing"})
        eval_time: 55m
        exp_samples: [{labels: '{counter_family="repo_scoped"}', value: 1}]

  - name: a restart is no outage
    interval: 1m
    input_series:
      - series: 'up{job="larder", instance="a"}'
        values: '1 0 1 1 0x5'
    promql_expr_test:
      - expr: count by (counter_family) (ALERTS{alertname="LarderNodeUnreachable", alertstate="firing"})
        eval_time: 3m
        exp_samples: []
      - expr: count by (counter_family) (ALERTS{alertname="LarderNodeUnreachable", alertstate="firing"})
        eval_time: 7m
        exp_samples: [{labels: '{}', value: 1}]

  - name: a refusal to collect must last
    interval: 1m
    input_series:
      - series: 'larder_gc_refusing{job="larder", instance="a"}'
        values: '0 1 0 1x9'
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="LarderCollectionRefusing", alertstate="firing"})
        eval_time: 6m
        exp_samples: []
      - expr: count by (job) (ALERTS{alertname="LarderCollectionRefusing", alertstate="firing"})
        eval_time: 9m
        exp_samples: [{labels: '{job="larder"}', value: 1}]
