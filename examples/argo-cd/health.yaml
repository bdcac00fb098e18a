# Health checks for kubegraft's kinds:
#   kubectl patch configmap argocd-cm -n argocd --patch-file health.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.agents.lightrun.com_LightrunJavaAgent: &by-ready |
    local health = {["True"] = "Healthy", ["False"] = "Degraded", ["Unknown"] = "Progressing"}
    -- An agent that comes before its workloads, and a Feature whose software is not installed.
    local no_fault = {WorkloadNotFound = true, NotEnabled = true}
    for _, condition in ipairs(obj.status and obj.status.conditions or {}) do
      if condition.type == "Ready" and condition.observedGeneration == obj.metadata.generation then
        local status = no_fault[condition.reason] and "Healthy" or health[condition.status]
        return {status = status, message = condition.reason .. ": " .. (condition.message or "")}
      end
    end
    return {status = "Progressing", message = "kubegraft has not reported on this spec yet"}
  resource.customizations.health.agents.lightrun.com_LightrunNodeAgent: *by-ready
  resource.customizations.health.agents.lightrun.com_LightrunPythonAgent: *by-ready
  resource.customizations.health.agents.lightrun.com_ClusterLightrunAgent: *by-ready
  resource.customizations.health.armada.airshipit.org_ArmadaChart: *by-ready
  resource.customizations.health.installer.devtron.ai_Installer: *by-ready
  resource.customizations.health.ui.k8s.appscode.com_Feature: *by-ready
  resource.customizations.health.ui.k8s.appscode.com_FeatureSet: *by-ready
  resource.customizations.health.operator.skywalking.apache.org_OAPServer: *by-ready
  resource.customizations.health.operator.skywalking.apache.org_OAPServerConfig: *by-ready
  resource.customizations.health.operator.skywalking.apache.org_SwAgent: *by-ready
  resource.customizations.health.operator.skywalking.apache.org_UI: *by-ready
