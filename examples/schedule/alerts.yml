# Prometheus rules for the file that "metrics =" names.
groups:
  - name: drover
    rules:
      - alert: DroverJobFailed
        expr: drover_job_failures > 0
        annotations:
          summary: "{{ $labels.name }} has failed; see drover status {{ $labels.file }}"

      # The deadline is compared with Prometheus's clock, so this also fires when the timer has stopped.
      - alert: DroverJobOverdue
        expr: time() > drover_job_deadline_timestamp_seconds
        for: 15m
        annotations:
          summary: "{{ $labels.name }} is overdue; see drover status {{ $labels.file }}"

      - alert: DroverMetricsMissing
        expr: absent(drover_job_failures)
        for: 1h
        annotations:
          summary: "No metrics of drover arrive"
