#include "core/cli/inspection/inspected_backend.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include "core/backend/supervisor/backend_files.hpp"
#include "core/base/text.hpp"

namespace polydra::core {
namespace {

constexpr std::size_t most_kept = 256 * kib;
constexpr std::size_t most_lines_shown = 20;

// Sealed at its size, so that a backend that prints without end fills nothing.
Fd bounded_file() {
  Fd file(::memfd_create("printed", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ::ftruncate(file.get(), most_kept) != 0 ||
      ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_GROW) != 0) {
    throw SystemError("create", "a file in memory for a backend's output");
  }
  return file;
}

/// Points one of our own streams elsewhere for a moment, so that a child inherits it that way.
class Diversion {
 public:
  Diversion(int stream, const Fd& to)
      : stream_(stream), saved_(::fcntl(stream, F_DUPFD_CLOEXEC, host_channel_fd + 1)) {
    ::dup2(to.get(), stream);
  }
  ~Diversion() { ::dup2(saved_.get(), stream_); }

 private:
  int stream_;
  Fd saved_;
};

}  // namespace

InspectedBackend::InspectedBackend(const fs::path& file, const Timeouts& timeouts)
    : printed_(bounded_file()) {
  require_trustworthy(file);
  const Diversion output(STDOUT_FILENO, printed_);
  const Diversion errors(STDERR_FILENO, printed_);
  backend_ = std::make_unique<Backend>(file, timeouts, [] {});
}

InspectedBackend::~InspectedBackend() {
  backend_->process().stop();
  std::string text(std::clamp<off_t>(::lseek(printed_.get(), 0, SEEK_CUR), 0, most_kept), '\0');
  if (::pread(printed_.get(), text.data(), text.size(), 0) <= 0) return;
  // The first lines, since that is where a failed assertion or a sanitizer names the cause.
  auto lines = split(trimmed(text), '\n');
  lines.resize(std::min(lines.size(), most_lines_shown));
  for (const auto& line : lines) log::warn("backend {} printed: {}", backend_->name(), line);
}

}  // namespace polydra::core
