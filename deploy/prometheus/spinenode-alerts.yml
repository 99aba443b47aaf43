groups:
  - name: spinenode
    rules:
      - alert: SpinenodeDown
        expr: up{job="spinenode"} == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "The dashboard does not answer, so the node's state is unknown."
          description: "Look at the web process's log, and check Prometheus's token."

      - alert: SpinenodeDatabaseDown
        expr: spinenode_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The database does not answer."
          description: "Images are still stored, and are measured once it is back."

      - alert: SpinenodeProcessMissing
        expr: spinenode_processes{role=~"receiver|scheduler"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No {{ $labels.role }} is running."
          description: "Start it, and look at its log for why it ended."

      - alert: SpinenodeQueueUnserved
        expr: spinenode_queue_workers{queue!="pull"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No worker serves the {{ $labels.queue }} queue."
          description: "Start `spinenode worker --queue {{ $labels.queue }}`."

      - alert: SpinenodeStudiesWaiting
        expr: spinenode_queue_oldest_seconds{queue!="pull"} > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Live work has waited over five minutes in the {{ $labels.queue }} queue."
          description: "Check the broker with `spinenode doctor`, or add a worker."

      - alert: SpinenodeDestinationStalled
        # A busy node always owes something, so ask whether the count ever falls.
        expr: |
          spinenode_deliveries{state="pending"} > 0
            and resets(spinenode_deliveries{state="pending"}[15m]) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.destination }} is owed results, and has taken none for half an hour."
          description: "`spinenode status` shows its last answer. The node keeps trying."

      - alert: SpinenodeDeliveryFailed
        expr: spinenode_deliveries{state="failed"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.destination }} refused results, or was away past every retry."
          description: "Put that right, then use `spinenode resend`."

      - alert: SpinenodeStudiesFailed
        expr: spinenode_recent_studies{status="failed"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The software failed on {{ $labels.kind }} studies in the last day."
          description: "See `spinenode studies list --status failed`."

      - alert: SpinenodeMostlyDeclined
        expr: |
          sum without (status) (spinenode_recent_studies{status="declined"})
            > sum without (status) (spinenode_recent_studies{status="measured"}) + 10
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Most of the last day's {{ $labels.kind }} studies were declined."
          description: "Read the reasons: a protocol or a routing rule may have changed."

      - alert: SpinenodeNeedsAttention
        expr: spinenode_alerts > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Studies wait for an administrator, perhaps over a patient's identity."
          description: "See the dashboard, or `spinenode status`."

      - alert: SpinenodeDiskLow
        expr: spinenode_disk_free_bytes < spinenode_disk_min_free_bytes + 20e9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Less than 20 GB is left before senders are refused."
          description: "Add space, or lower storage.keep_days."

      - alert: SpinenodeDiskFull
        expr: spinenode_disk_free_bytes < spinenode_disk_min_free_bytes
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The disk is nearly full, and senders are told to try later."
          description: "Free some space. Receiving goes on by itself."

      - alert: SpinenodeNothingArrives
        expr: time() - spinenode_last_arrival_timestamp_seconds > 3 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "No study has come for three days."
          description: "Check the PACS's routing rule, and the receiver's log for rejected senders."
