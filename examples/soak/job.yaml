# A soak on four pods: kubectl create -f job.yaml
# It needs Kubernetes 1.33, your image, and a ReadWriteMany claim named redeliver-reports.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: redeliver-soak-
spec:
  completionMode: Indexed
  completions: 4 # and SHARDS below
  parallelism: 4
  backoffLimitPerIndex: 3
  podFailurePolicy:
    rules:
      # The pod that replaces an evicted or killed one resumes its shard. A verdict is final.
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
      - action: FailIndex
        onExitCodes: {operator: In, values: [1, 2, 3]}
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: soak
          image: my-consumer-soak
          command: [tini, -g, --, sh, -c]
          args:
            - |
              trap : TERM # the soak gets it too, and this shell waits for its report
              shard=$((JOB_COMPLETION_INDEX + 1))
              seed=$(echo "$RUN" | cksum | cut -d ' ' -f 1)
              redeliver soak --duration 8h --seed "$seed" --shard "$shard/$SHARDS" --out "/reports/$RUN/shard-$shard"
              status=$?
              # Each shard merges what there is, so the last to end leaves the whole report.
              flock "/reports/$RUN/merge.lock" redeliver report "/reports/$RUN"/shard-* --out "/reports/$RUN/merged"
              exit "$status"
          env:
            - {name: SHARDS, value: "4"}
            - name: RUN
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: reports, mountPath: /reports}
            - {name: memory, mountPath: /dev/shm} # Postgres keeps its data here
      volumes:
        - name: reports
          persistentVolumeClaim: {claimName: redeliver-reports}
        - name: memory
          emptyDir: {medium: Memory, sizeLimit: 3Gi}
