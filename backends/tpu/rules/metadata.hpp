// What to ask Google Cloud's metadata server, and what its answers mean.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tpu/rules/facts.hpp"

namespace polydra::tpu {

/// Bodies by path below /computeMetadata/v1/. A 404 is an empty body; no answer is no entry.
using Answers = std::map<std::string, std::string>;

/// Returns nothing outside Google Cloud, where the well-known address may be anybody's.
std::optional<std::string> metadata_host(std::string_view from_environment,
                                         std::string_view dmi_names);

/// The server answers 503 to this path while no maintenance is scheduled.
inline constexpr const char* upcoming_maintenance = "instance/upcoming-maintenance?alt=json";

std::vector<std::string> slice_paths();
std::vector<std::string> notice_paths();

/// The sources that the answers make up, in order of precedence.
std::vector<Source> metadata_sources(const Answers& answers);

/// The id of each partition that holds this host, by its topology; nothing until the server
/// answers. Throws std::runtime_error if the answer has another form.
std::optional<KeyValues> find_partition_ids(const Answers& answers);

/// Why the machine is about to stop, if it is. Maintenance is announced up to a week ahead, so it
/// counts only if its window starts by `horizon`, in Unix time.
std::optional<std::string> find_notice(const Answers& answers, std::int64_t horizon);

}  // namespace polydra::tpu
