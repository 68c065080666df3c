#include "tpu/curl.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <utility>

namespace polydra::tpu {
namespace {

constexpr const char* library_name = "libcurl.so.4";

[[noreturn]] void throw_load_error() {
  throw std::runtime_error(fmt::format("{}; install {}", ::dlerror(), library_name));
}

// Never closed: the TLS libraries behind it cannot be unloaded safely.
void* load_library() {
  void* library = ::dlopen(library_name, RTLD_NOW | RTLD_LOCAL);
  void* start = library != nullptr ? ::dlsym(library, "curl_global_init") : nullptr;
  if (start == nullptr) throw_load_error();
  // Left to the first handle, this would not be safe between threads.
  if (reinterpret_cast<decltype(&curl_global_init)>(start)(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
    throw std::runtime_error(fmt::format("{} does not start; reinstall it", library_name));
  }
  return library;
}

}  // namespace

bool is_curl_loaded() { return ::dlopen(library_name, RTLD_LAZY | RTLD_NOLOAD) != nullptr; }

void* curl_symbol(const char* name) {
  static void* const library = load_library();
  void* symbol = ::dlsym(library, name);
  if (symbol == nullptr) throw_load_error();
  return symbol;
}

Transfer::Transfer(std::vector<std::string> header_lines, Limits limits)
    : header_lines_(std::move(header_lines)),
      header_list_(header_lines_.size()),
      headers_{limits.bytes},
      body_{limits.bytes},
      handle_(POLYDRA_CURL(curl_easy_init)(), POLYDRA_CURL(curl_easy_cleanup)) {
  for (std::size_t i = 0; i < header_list_.size(); ++i) {
    header_list_[i].data = header_lines_[i].data();
    if (i > 0) header_list_[i - 1].next = &header_list_[i];
  }
  set(CURLOPT_PROXY, "");
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(limits.time.count()));
  set(CURLOPT_HTTPHEADER, header_list_.data());
  set(CURLOPT_HEADERFUNCTION, append);
  set(CURLOPT_HEADERDATA, &headers_);
  set(CURLOPT_WRITEFUNCTION, append);
  set(CURLOPT_WRITEDATA, &body_);
}

Transfer::Response Transfer::finish(CURLcode result) {
  Response response{.headers = std::exchange(headers_.text, {}),
                    .body = std::exchange(body_.text, {})};
  if (result == CURLE_WRITE_ERROR) throw std::runtime_error("the response is too large");
  require(result);
  POLYDRA_CURL(curl_easy_getinfo)(handle(), CURLINFO_RESPONSE_CODE, &response.status);
  return response;
}

void Transfer::require(CURLcode result) {
  if (result != CURLE_OK) throw std::runtime_error(POLYDRA_CURL(curl_easy_strerror)(result));
}

std::size_t Transfer::append(char* data, std::size_t /*one*/, std::size_t size,
                             void* buffer) noexcept {
  auto& [limit, text] = *static_cast<Buffer*>(buffer);
  if (text.size() + size > limit) return 0;
  text.append(data, size);
  return size;
}

}  // namespace polydra::tpu
