# One pilotlight on each node. It listens on the pod's loopback; to reach it:
#   kubectl -n kube-system port-forward POD 7420
#   kubectl -n kube-system exec POD -- pilotlight url
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: pilotlight
  namespace: kube-system
spec:
  selector:
    matchLabels: { app: pilotlight }
  template:
    metadata:
      labels: { app: pilotlight }
    spec:
      hostPID: true # also leads to the node's files, which name pods and containers
      automountServiceAccountToken: false
      tolerations:
        - operator: Exists
      containers:
        - name: pilotlight
          image: localhost/pilotlight:0.1.0 # from `make dist`; push it, and name your registry here
          args: [daemon, "--push-host=$(NODE_NAME)"]
          env:
            - name: NODE_NAME
              valueFrom: { fieldRef: { fieldPath: spec.nodeName } }
          securityContext:
            privileged: true
          resources:
            requests: { cpu: 20m, memory: 128Mi }
            limits: { memory: 1Gi }
          volumeMounts:
            - { name: store, mountPath: /var/lib/pilotlight }
            - { name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true }
      volumes:
        - name: store
          hostPath: { path: /var/lib/pilotlight, type: DirectoryOrCreate }
        - name: cgroups
          hostPath: { path: /sys/fs/cgroup, type: Directory }
