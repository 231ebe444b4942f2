# promtool test rules deploy/prometheus/rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: dead letters raise one alert for two API processes, until they are replayed
    interval: 1m
    input_series:
      - { series: 'svmq_dead_letters{instance="a"}', values: 0 2 0 }
      - { series: 'svmq_dead_letters{instance="b"}', values: 0 2 0 }
    alert_rule_test:
      - { alertname: SvmqDeadLetters, eval_time: 0m }
      - alertname: SvmqDeadLetters
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: "Tasks in the dead-letter queue: 2."
              next: svmq dead-letters list
      - { alertname: SvmqDeadLetters, eval_time: 2m }

  - name: a missed run names its schedule, and a slot that opens a moment late does not
    interval: 1m
    input_series:
      - { series: 'svmq_schedule_missed{schedule="nightly"}', values: 0 1 1 }
      - { series: 'svmq_schedule_missed{schedule="late"}', values: 0 1 0 }
    alert_rule_test:
      - { alertname: SvmqRunMissed, eval_time: 1m }
      - alertname: SvmqRunMissed
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, schedule: nightly }
            exp_annotations:
              summary: The last run of nightly is overdue, held or failed.
              next: svmq schedules runs nightly

  - name: a scheduler may restart, but not stay silent
    interval: 1m
    input_series:
      - { series: svmq_scheduler_heartbeat_age_seconds, values: 0.3 61 0.2 60.2 120.2 }
    alert_rule_test:
      - { alertname: SvmqSchedulerSilent, eval_time: 1m }
      - { alertname: SvmqSchedulerSilent, eval_time: 2m }
      - alertname: SvmqSchedulerSilent
        eval_time: 4m
        exp_alerts: &silent
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No scheduler is running, so no job or schedule starts.
              next: svmq scheduler

  - name: a scheduler that never ran is silent
    interval: 1m
    input_series:
      - { series: svmq_scheduler_heartbeat_age_seconds, values: Inf Inf }
    alert_rule_test:
      - { alertname: SvmqSchedulerSilent, eval_time: 1m, exp_alerts: *silent }

  - name: KS above 0.2 raises an alert unless the file is too small to tell
    interval: 1m
    input_series:
      - { series: 'svmq_drift_ks{model="credit", column="income"}', values: "0.31" }
      - { series: 'svmq_drift_flagged{model="credit", column="income"}', values: "1" }
      - { series: 'svmq_drift_ks{model="credit", column="debt"}', values: "0.2" }
      - { series: 'svmq_drift_flagged{model="credit", column="debt"}', values: "1" }
      - { series: 'svmq_drift_ks{model="tiny", column="income"}', values: "0.6" }
      - { series: 'svmq_drift_flagged{model="tiny", column="income"}', values: "0" }
    alert_rule_test:
      - alertname: SvmqDrift
        eval_time: 0m
        exp_alerts:
          - exp_labels: { severity: warning, model: credit, column: income }
            exp_annotations:
              summary: "income of credit has drifted: KS is 0.31."
              next: svmq jobs list

  - name: having no worker matters only once tasks wait
    interval: 1m
    input_series:
      - { series: 'svmq_queue_depth{lane="scoring"}', values: 0+0x9 4+0x9 }
      - { series: svmq_worker_slots, values: 0+0x15 2+0x3 }
    alert_rule_test:
      - { alertname: SvmqNoWorkers, eval_time: 9m }
      - alertname: SvmqNoWorkers
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: Tasks are waiting and no worker is running, or none has the storage.
              next: svmq worker
      - { alertname: SvmqNoWorkers, eval_time: 16m }

  - name: storage that one host has lost raises an alert until it is back
    interval: 1m
    input_series:
      - { series: 'svmq_storage_up{instance="a"}', values: 1 0 0 0 1 }
      - { series: 'svmq_storage_up{instance="b"}', values: 1 1 1 1 1 }
    alert_rule_test:
      - { alertname: SvmqStorageDown, eval_time: 2m }
      - alertname: SvmqStorageDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: The file storage is unmounted or does not answer, so uploads are refused and tasks wait.
              next: Mount it, or check SVMQ_STORAGE_URL.
      - { alertname: SvmqStorageDown, eval_time: 4m }

  - name: a lost database and a lost API both raise an alert
    interval: 1m
    input_series:
      - { series: svmq_database_up, values: 1 1 1 0 0 0 1 stale }
    alert_rule_test:
      - { alertname: SvmqDown, eval_time: 2m }
      - alertname: SvmqDown
        eval_time: 5m
        exp_alerts: &down
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: The API or its database does not answer, or Prometheus's key is refused.
              next: docker compose ps
      - { alertname: SvmqDown, eval_time: 6m }
      - { alertname: SvmqDown, eval_time: 9m, exp_alerts: *down }
