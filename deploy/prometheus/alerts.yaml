# For the default schedules, and one database, scraped as the job `blobtend`. Replicas report
# the same figures, so the rules take one of them.
groups:
  - name: blobtend
    rules:
      - alert: BlobtendDown
        expr: max(up{job="blobtend"}) == 0 or absent(up{job="blobtend"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No replica answers, so nothing is cleaned and no other alert can fire.

      - alert: BlobtendDatabaseUnreachable
        expr: blobtend_database_up == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A replica cannot use its database. Run `blobtend doctor` with its settings.

      - alert: BlobtendCleanupRefused
        expr: max by (job, kind) (blobtend_last_run_outcome{outcome="refused"}) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Ownership is not proved. Another database may be writing; `blobtend status` says why.

      - alert: BlobtendOwnershipUnproved
        expr: blobtend_ownership_proved == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A replica's address is not claimed, or it cannot reach the store. Run `blobtend doctor`.

      - alert: BlobtendRunFailing
        expr: max by (job, kind) (blobtend_last_run_outcome{outcome="failed"}) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The last run failed. `blobtend runs` has the error.

      - alert: BlobtendSweepOverdue
        expr: time() - max by (job) (blobtend_last_good_run_timestamp_seconds{kind="sweep"}) > 15 * 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: No sweep has finished for 15 minutes, so the seal is growing old.

      # The long wait gives a new installation its first night.
      - alert: BlobtendReconcileOverdue
        expr: time() - max by (job) (blobtend_last_good_run_timestamp_seconds{kind="reconcile"}) > 24 * 3600
        for: 26h
        labels: { severity: warning }
        annotations:
          summary: No reconcile has finished for two nights.

      - alert: BlobtendImagesDamaged
        expr: max by (job) (blobtend_missing_objects + blobtend_changed_objects) > 0
        labels: { severity: critical }
        annotations:
          summary: Selected images are missing or changed. `blobtend reconcile --dry-run --report FILE` names them.

      - alert: BlobtendObjectsKeptInDoubt
        expr: max by (job) (blobtend_held_objects + blobtend_drifted_objects) > 0
        labels: { severity: warning }
        annotations:
          summary: Objects are held or drifted, and wait for a person. `blobtend status` says what to do.

      - alert: BlobtendRemovalsParked
        expr: max by (job) (blobtend_removals_parked) > 0
        labels: { severity: warning }
        annotations:
          summary: The store keeps refusing removals. See `blobtend queue list`, then `blobtend queue retry`.

      - alert: BlobtendFilesHealed
        expr: max by (job) (blobtend_healed_objects) > 0
        labels: { severity: warning }
        annotations:
          summary: Files in use had been removed, and are back from the trash. `blobtend status` names one; find out what removed it.

      # A large purge is under way for a while, and each sweep tries a refused one again.
      - alert: BlobtendTrashUnpurged
        expr: max by (job) (blobtend_trash_unpurged_objects) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: Expired or erased copies are still in the trash. `blobtend status` has the store's reason.

      - alert: BlobtendStrayTrash
        expr: max by (job) (blobtend_stray_trash_objects) > 0
        labels: { severity: warning }
        annotations:
          summary: The trash has files that the database does not know, as after a restored backup. `blobtend status` says what to do.

      # A file that an import replaced may wait a week for the next import.
      - alert: BlobtendOrphansOverdue
        expr: max by (job) (blobtend_oldest_unreferenced_age_seconds - blobtend_retention_seconds) > 8 * 24 * 3600
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: An object has outlived the retention window by eight days. `blobtend reconcile --dry-run --report FILE` says why.

      - alert: BlobtendCacheHookBehind
        expr: max by (job) (blobtend_hook_oldest_undelivered_age_seconds) > 15 * 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The cache hook is failing, slow or paused, so caches are stale and erased images are kept. See `blobtend status`.
