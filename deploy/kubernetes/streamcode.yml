# Workers of one consumer group. Set the image, the brokers and the topics, then:  kubectl apply -f streamcode.yml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamcode
  labels: &labels
    app.kubernetes.io/name: streamcode
spec:
  replicas: 2  # any beyond the input topic's partitions stand by
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # Kubernetes would set STREAMCODE_ variables of its own, after the Service
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: streamcode
          image: registry.example.com/streamcode:2
          args: [streamcode, serve]
          env:
            - {name: STREAMCODE_KAFKA, value: "kafka:9092"}
            - {name: STREAMCODE_INPUT, value: sensors}
            - {name: STREAMCODE_OUTPUT, value: sensors.frames}
            - {name: STREAMCODE_HTTP, value: "0.0.0.0:9464"}
          envFrom:
            - secretRef: {name: streamcode-kafka, optional: true}  # TLS and SASL settings
          ports:
            - {name: http, containerPort: 9464}
          # /livez asks only whether the process answers, so that a broker's outage restarts no worker.
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: streamcode
  labels:
    app.kubernetes.io/name: streamcode
spec:
  clusterIP: None  # each worker has its own counters, so Prometheus must find every one
  publishNotReadyAddresses: true  # an unwell worker's metrics matter most
  selector:
    app.kubernetes.io/name: streamcode
  ports:
    - {name: http, port: 9464, targetPort: http}
