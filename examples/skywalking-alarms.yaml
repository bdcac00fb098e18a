# An alarm rule for every OAPServer of this namespace whose spec.version is 10.1.0.
apiVersion: operator.skywalking.apache.org/v1alpha1
kind: OAPServerConfig
metadata:
  name: alarms
spec:
  version: 10.1.0
  file:
    - name: alarm-settings.yml
      data: |
        rules:
          slow_service_rule:
            expression: sum(service_resp_time > 800) >= 2
            period: 5
            message: "{name} has been slow in two of the last five minutes"
