#pragma once

#include <optional>
#include <polydra/host.hpp>
#include <string>
#include <vector>

#include "tpu/metadata_watcher.hpp"
#include "tpu/rules/persisted_state.hpp"
#include "tpu/settings.hpp"

namespace polydra::tpu {

/// Reads the settings, the tpu-env file, the metadata server and the node's labels.
class Sources {
 public:
  struct Findings {
    std::vector<Source> sources;  ///< In order of precedence.
    /// What the node's labels say; nothing while they are needed and not known.
    std::optional<Facts> labelled = Facts{};
    std::optional<KeyValues> partition_ids;  ///< Unset while the last ones stand.
    std::optional<std::string> notice;
    std::vector<std::string> problems;
  };

  Sources(Host host, const Settings& settings);

  /// Only the first call to need the metadata server waits for it, and briefly.
  Findings query(LastAnswers& last_answers);

 private:
  Source read_env_file(std::vector<std::string>& problems) const;
  std::vector<Source> ask_metadata_server(Findings& findings);

  Host host_;
  const Settings& settings_;
  std::optional<std::string> server_;  ///< Unset where no metadata server may be asked.
  std::optional<MetadataWatcher> watcher_;
};

}  // namespace polydra::tpu
