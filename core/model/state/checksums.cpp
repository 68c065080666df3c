#include "core/model/state/checksums.hpp"

#include <boost/crc.hpp>

#include "core/base/clock.hpp"
#include "core/base/error.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/log.hpp"
#include "core/base/text.hpp"

namespace polydra::core {
namespace {

std::string checksum_prefix(std::string_view bytes) {
  boost::crc_32_type crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return fmt::format("{:08x} ", crc.checksum());
}

}  // namespace

std::string add_checksum(std::string_view json) {
  return checksum_prefix(json).append(json) + '\n';
}

Json verify_checksum(std::string_view line) {
  const auto text = line.substr(std::min<std::size_t>(9, line.size()));
  if (!line.starts_with(checksum_prefix(text))) throw Error("its checksum does not match");
  auto value = parse_json(text, "it");
  if (!value.is_object()) throw Error("it is not a JSON object");
  if (member(value, "format") > state_format) {
    throw Error("a newer release wrote it, in format {}", to_text(value["format"]));
  }
  return value;
}

void set_aside(const fs::path& file, const fs::path& damaged_dir, std::string_view cause) {
  const auto now = std::chrono::system_clock::now().time_since_epoch() / 1ms;
  const auto kept = damaged_dir / fmt::format("{}.{}", file.filename().native(), now);
  const DiskWait waiting("set aside", file.native());
  std::error_code error;
  fs::create_directories(damaged_dir, error);
  if (!error) fs::rename(file, kept, error);
  log::warn("{} is damaged or unreadable: {}; {}", file.native(), cause,
            error ? "it cannot be set aside: " + error.message() : "set aside as " + kept.native());
}

void write_state(const fs::path& file, Json value) {
  value["format"] = state_format;
  replace_file(file, add_checksum(to_text(value)), Sync::yes);
}

bool read_state(const fs::path& file, const fs::path& damaged_dir,
                const std::function<void(const Json&)>& take) {
  const auto content = read_state_bytes(file);
  if (!content) return false;
  try {
    take(verify_checksum(trimmed(*content)));
    return true;
  } catch (const std::exception& error) {
    set_aside(file, damaged_dir, error.what());
    return false;
  }
}

std::optional<std::string> read_state_bytes(const fs::path& file) {
  try {
    if (!path_exists(file)) return std::nullopt;
    std::error_code error;
    if (!fs::is_regular_file(file, error) || fs::file_size(file, error) > max_state_file_size)
      return "";
    return read_file(file, max_state_file_size);
  } catch (const SystemError& failure) {
    if (failure.code() == EIO || failure.code() == EBADMSG || failure.code() == EUCLEAN) return "";
    throw;
  }
}

}  // namespace polydra::core
