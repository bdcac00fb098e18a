# A backend, its UI, and a Java service that reports to it. It needs the chart value kinds.skywalking.enabled.
apiVersion: v1
kind: Namespace
metadata:
  name: store
  labels:
    swck-injection: enabled
---
apiVersion: operator.skywalking.apache.org/v1alpha1
kind: OAPServer
metadata:
  name: tracing
  namespace: store
spec:
  version: 10.1.0
  instances: 1
---
apiVersion: operator.skywalking.apache.org/v1alpha1
kind: UI
metadata:
  name: tracing
  namespace: store
spec:
  kind: booster
  version: 10.1.0
  instances: 1
---
apiVersion: operator.skywalking.apache.org/v1alpha1
kind: SwAgent
metadata:
  name: java
  namespace: store
spec:
  javaSidecar:
    image: apache/skywalking-java-agent:9.4.0-java17
---
# Last, because a pod gets the address of the server that exists when the pod is created.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
  namespace: store
spec:
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout, swck-java-agent-injected: "true"}
    spec:
      containers:
        - name: app
          image: tomcat:10-jre17
