# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a healthy new installation is quiet before its first night
    interval: 1m
    input_series:
      - { series: 'up{job="blobtend"}', values: 1x1500 }
      - { series: 'blobtend_database_up{job="blobtend"}', values: 1x1500 }
      - { series: 'blobtend_ownership_proved{job="blobtend"}', values: 1x1500 }
      - { series: 'blobtend_last_good_run_timestamp_seconds{job="blobtend",kind="sweep"}', values: 0+60x1500 }
      - { series: 'blobtend_last_good_run_timestamp_seconds{job="blobtend",kind="reconcile"}', values: -1e9x1500 }
      - { series: 'blobtend_removals_parked{job="blobtend"}', values: 0x1500 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 24h
        exp_samples: []

  - name: a guard that refuses every run is loud, once for all replicas
    interval: 1m
    input_series:
      - { series: 'up{job="blobtend"}', values: 1x30 }
      - { series: 'blobtend_last_run_outcome{job="blobtend",instance="a",kind="sweep",outcome="refused"}', values: 1x30 }
      - { series: 'blobtend_last_run_outcome{job="blobtend",instance="b",kind="sweep",outcome="refused"}', values: 1x30 }
      - { series: 'blobtend_ownership_proved{job="blobtend"}', values: 0x30 }
      - { series: 'blobtend_last_good_run_timestamp_seconds{job="blobtend",kind="sweep"}', values: 0x30 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="BlobtendCleanupRefused"}', value: 1 }
          - { labels: '{alertname="BlobtendOwnershipUnproved"}', value: 1 }
          - { labels: '{alertname="BlobtendSweepOverdue"}', value: 1 }

  - name: a reconcile that never finishes is noticed
    interval: 1m
    input_series:
      - { series: 'up{job="blobtend"}', values: 1x3060 }
      - { series: 'blobtend_last_run_outcome{job="blobtend",kind="reconcile",outcome="failed"}', values: 1x3060 }
      - { series: 'blobtend_last_good_run_timestamp_seconds{job="blobtend",kind="reconcile"}', values: 0x3060 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 51h
        exp_samples:
          - { labels: '{alertname="BlobtendRunFailing"}', value: 1 }
          - { labels: '{alertname="BlobtendReconcileOverdue"}', value: 1 }

  - name: what needs a person is raised
    interval: 1m
    input_series:
      - { series: 'up{job="blobtend"}', values: 1x20 }
      - { series: 'blobtend_missing_objects{job="blobtend"}', values: 1x20 }
      - { series: 'blobtend_changed_objects{job="blobtend"}', values: 0x20 }
      - { series: 'blobtend_held_objects{job="blobtend"}', values: 40x20 }
      - { series: 'blobtend_drifted_objects{job="blobtend"}', values: 0x20 }
      - { series: 'blobtend_removals_parked{job="blobtend"}', values: 2x20 }
      - { series: 'blobtend_retention_seconds{job="blobtend"}', values: 604800x20 }
      - { series: 'blobtend_oldest_unreferenced_age_seconds{job="blobtend"}', values: 1400000x20 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="BlobtendImagesDamaged"}', value: 1 }
          - { labels: '{alertname="BlobtendObjectsKeptInDoubt"}', value: 1 }
          - { labels: '{alertname="BlobtendRemovalsParked"}', value: 1 }
          - { labels: '{alertname="BlobtendOrphansOverdue"}', value: 1 }

  - name: a file that waits for a weekly import is quiet
    interval: 1m
    input_series:
      - { series: 'up{job="blobtend"}', values: 1x20 }
      - { series: 'blobtend_retention_seconds{job="blobtend"}', values: 604800x20 }
      - { series: 'blobtend_oldest_unreferenced_age_seconds{job="blobtend"}', values: 1200000x20 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 20m
        exp_samples: []

  - name: a cache hook that stays behind is raised, and a short outage is not
    interval: 1m
    input_series:
      - { series: 'up{job="blobtend"}', values: 1x40 }
      - { series: 'blobtend_hook_oldest_undelivered_age_seconds{job="blobtend"}', values: 0+60x10 0+60x29 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 10m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - { labels: '{alertname="BlobtendCacheHookBehind"}', value: 1 }

  - name: a full trash is quiet, and so is a purge that takes half an hour
    interval: 1m
    input_series:
      - { series: 'up{job="blobtend"}', values: 1x90 }
      - { series: 'blobtend_trash_objects{job="blobtend"}', values: 50000x90 }
      - { series: 'blobtend_trashed_objects{job="blobtend"}', values: 50000x90 }
      - { series: 'blobtend_healed_objects{job="blobtend"}', values: 0x90 }
      - { series: 'blobtend_stray_trash_objects{job="blobtend"}', values: 0x90 }
      - { series: 'blobtend_trash_unpurged_objects{job="blobtend"}', values: 4000x30 0x59 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []
      - expr: count by (alertname) (ALERTS)
        eval_time: 90m
        exp_samples: []

  - name: healed files, copies that stay and stray trash are raised, once for all replicas
    interval: 1m
    input_series:
      - { series: 'up{job="blobtend"}', values: 1x70 }
      - { series: 'blobtend_healed_objects{job="blobtend",instance="a"}', values: 1x70 }
      - { series: 'blobtend_healed_objects{job="blobtend",instance="b"}', values: 1x70 }
      - { series: 'blobtend_trash_unpurged_objects{job="blobtend"}', values: 1x70 }
      - { series: 'blobtend_stray_trash_objects{job="blobtend"}', values: 2x70 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 70m
        exp_samples:
          - { labels: '{alertname="BlobtendFilesHealed"}', value: 1 }
          - { labels: '{alertname="BlobtendTrashUnpurged"}', value: 1 }
          - { labels: '{alertname="BlobtendStrayTrash"}', value: 1 }

  - name: a lost database is noticed
    interval: 1m
    input_series:
      - { series: 'up{job="blobtend"}', values: 1x10 }
      - { series: 'blobtend_database_up{job="blobtend"}', values: 0x10 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="BlobtendDatabaseUnreachable"}', value: 1 }

  - name: silence is noticed
    interval: 1m
    input_series:
      - { series: 'up{job="blobtend"}', values: 0x10 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="BlobtendDown"}', value: 1 }
