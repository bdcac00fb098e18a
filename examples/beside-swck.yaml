# Keeps SWCK away from OAPServers, UIs and OAPServerConfigs, while it goes on with its other kinds.
# It needs Kubernetes 1.30. See docs/migrating.md.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubegraft-beside-swck
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: ["", apps, networking.k8s.io, rbac.authorization.k8s.io]
        apiVersions: ["*"]
        resources: [configmaps, services, serviceaccounts, deployments, ingresses, clusterroles, clusterrolebindings]
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: [operator.skywalking.apache.org]
        apiVersions: ["*"]
        resources: [oapservers/status, uis/status, oapserverconfigs/status, swagents/status]
        operations: [UPDATE]
  matchConditions:
    # Change this if SWCK runs in another namespace.
    - name: by-swck
      expression: request.userInfo.username.startsWith('system:serviceaccount:skywalking-swck-system:')
  variables:
    - name: labels
      expression: "(oldObject != null ? oldObject : object).metadata.?labels.orValue({})"
  validations:
    - message: kubegraft looks after this object
      expression: >-
        request.resource.group != 'operator.skywalking.apache.org'
        && !(variables.labels[?'operator.skywalking.apache.org/application'].orValue('')
        in ['oapserver', 'ui', 'oapserverconfig'])
        && variables.labels[?'oapServerConfig'].orValue('') != 'static'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubegraft-beside-swck
spec:
  policyName: kubegraft-beside-swck
  validationActions: [Deny]
