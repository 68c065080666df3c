// Labels and annotations. They are those of GKE, JobSet and Google's TPU provisioner.
#pragma once

namespace polydra::controller::pools::keys {

// Node selectors.
inline constexpr const char* accelerator = "cloud.google.com/gke-tpu-accelerator";
inline constexpr const char* topology = "cloud.google.com/gke-tpu-topology";
inline constexpr const char* spot = "cloud.google.com/gke-spot";
inline constexpr const char* reservation = "cloud.google.com/reservation-name";
inline constexpr const char* reservation_project = "cloud.google.com/reservation-project";
inline constexpr const char* node_pool = "cloud.google.com/gke-nodepool";
inline constexpr const char* compute_class = "cloud.google.com/compute-class";
inline constexpr const char* placement_policy = "cloud.google.com/placement-policy-name";

// On pods.
inline constexpr const char* completion_index = "batch.kubernetes.io/job-completion-index";
inline constexpr const char* job_set_name = "jobset.sigs.k8s.io/jobset-name";
inline constexpr const char* job_key = "jobset.sigs.k8s.io/job-key";
inline constexpr const char* disable = "tpu-provisioner.cloud.google.com/disable-autoprovisioning";
inline constexpr const char* copy_labels = "tpu-provisioner.cloud.google.com/copy-labels";
inline constexpr const char* networks = "tpu-provisioner.cloud.google.com/additional-node-networks";
inline constexpr const char* service_account =
    "tpu-provisioner.cloud.google.com/node-service-account";

// On pools.
inline constexpr const char* manager = "google.com/nodepool-manager";
inline constexpr const char* manager_value = "tpu-provisioner";
inline constexpr const char* parent_kind = "google.com/tpu-provisioner-parent-kind";
inline constexpr const char* parent_name = "google.com/tpu-provisioner-parent-name";
inline constexpr const char* parent_namespace = "google.com/tpu-provisioner-parent-namespace";
inline constexpr const char* owner_job_set = "google.com/tpu-provisioner-jobset-name";
inline constexpr const char* owner_namespace = "google.com/tpu-provisioner-jobset-namespace";
inline constexpr const char* hash = "google.com/tpu-provisioner-nodepool-hash";
/// Named the JobSet in the provisioner's early releases.
inline constexpr const char* old_owner_job_set = "provisioner-nodepool-id";

}  // namespace polydra::controller::pools::keys
