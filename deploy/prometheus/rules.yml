# Every API process reports the same ledger, so each rule takes the maximum over them.
groups:
  - name: svmq
    rules:
      - alert: SvmqDeadLetters
        expr: max(svmq_dead_letters) > 0
        labels: { severity: critical }
        annotations:
          summary: "Tasks in the dead-letter queue: {{ $value }}."
          next: svmq dead-letters list

      - alert: SvmqRunMissed
        expr: max by (schedule) (svmq_schedule_missed) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The last run of {{ $labels.schedule }} is overdue, held or failed."
          next: "svmq schedules runs {{ $labels.schedule }}"

      - alert: SvmqSchedulerSilent
        expr: max(svmq_scheduler_heartbeat_age_seconds) > 60
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No scheduler is running, so no job or schedule starts.
          next: svmq scheduler

      - alert: SvmqDrift
        # A file of a few rows passes 0.2 by chance, and is not flagged.
        expr: max by (model, column) (svmq_drift_ks > 0.2 and svmq_drift_flagged == 1)
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.column }} of {{ $labels.model }} has drifted: KS is {{ $value | printf "%.2f" }}.'
          next: svmq jobs list

      - alert: SvmqNoWorkers
        expr: max(svmq_queue_depth) > 0 and max(svmq_worker_slots) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Tasks are waiting and no worker is running, or none has the storage.
          next: svmq worker

      - alert: SvmqStorageDown
        # Each API process sees its own host's mount.
        expr: min(svmq_storage_up) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The file storage is unmounted or does not answer, so uploads are refused and tasks wait.
          next: Mount it, or check SVMQ_STORAGE_URL.

      # Without this, an outage would silence all the rules above.
      - alert: SvmqDown
        expr: absent(svmq_database_up == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The API or its database does not answer, or Prometheus's key is refused.
          next: docker compose ps
