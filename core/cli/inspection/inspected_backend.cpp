#include "core/cli/inspection/inspected_backend.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include "core/backend/supervisor/backend_files.hpp"
#include "core/base/text.hpp"

namespace polydra::core {
namespace {

constexpr std::size_t max_captured_bytes = 256 * kib;
constexpr std::size_t max_lines_shown = 20;

// The file cannot grow, so a backend that prints without end cannot exhaust memory.
Fd bounded_file() {
  Fd file(::memfd_create("printed", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ::ftruncate(file.get(), max_captured_bytes) != 0 ||
      ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_GROW) != 0) {
    throw SystemError("create", "a file in memory for a backend's output");
  }
  return file;
}

/// Redirects one of this process's streams for a moment, so that a new child inherits that.
class ScopedRedirect {
 public:
  ScopedRedirect(int stream, const Fd& to)
      : stream_(stream), saved_(::fcntl(stream, F_DUPFD_CLOEXEC, host_channel_fd + 1)) {
    ::dup2(to.get(), stream);
  }
  ~ScopedRedirect() { ::dup2(saved_.get(), stream_); }

 private:
  int stream_;
  Fd saved_;
};

}  // namespace

InspectedBackend::InspectedBackend(const fs::path& file, const Timeouts& timeouts)
    : captured_(bounded_file()) {
  require_trustworthy(file);
  const ScopedRedirect output(STDOUT_FILENO, captured_);
  const ScopedRedirect errors(STDERR_FILENO, captured_);
  backend_ = std::make_unique<Backend>(file, timeouts, [] {});
}

InspectedBackend::~InspectedBackend() {
  backend_->process().stop();
  std::string text(std::clamp<off_t>(::lseek(captured_.get(), 0, SEEK_CUR), 0, max_captured_bytes),
                   '\0');
  if (::pread(captured_.get(), text.data(), text.size(), 0) <= 0) return;
  // A failed assertion or a sanitizer names the cause in its first lines, so those are kept.
  auto lines = split(trimmed(text), '\n');
  lines.resize(std::min(lines.size(), max_lines_shown));
  for (const auto& line : lines) log::warn("backend {} printed: {}", backend_->name(), line);
}

}  // namespace polydra::core
