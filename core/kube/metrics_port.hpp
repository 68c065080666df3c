// What the agent's and the controller's metrics.listen have in common.
#pragma once

#include "core/http/server.hpp"
#include "core/kube/api_client.hpp"

namespace polydra::core {

inline constexpr const char* metrics_type = "text/plain; version=0.0.4; charset=utf-8";

/// For /readyz: 503 if there are problems, and a line for each problem and note.
Page readiness_page(const std::vector<std::string>& problems,
                    const std::vector<std::string>& notes);

/// Throws unless the settings fit together and their files can be used.
void require_usable(const MetricsSecurity& security);

/// Throws as require_usable does. The kubeconfigs and the observer serve to review tokens.
ServerOptions metrics_port_options(const Endpoint& endpoint, const MetricsSecurity& security,
                                   const std::vector<fs::path>& kubeconfigs,
                                   ApiClient::RequestObserver observer);

/// The labels with which a metric counts an API request: its method, resource and code.
TextMap request_labels(const std::string& method, const std::string& path, long status);

}  // namespace polydra::core
