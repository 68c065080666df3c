// libcurl brings some thirty libraries with it, so it is loaded by the first transfer and costs
// nothing on nodes that never ask anyone.
#pragma once

#include <curl/curl.h>

#include <chrono>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace polydra::tpu {

bool is_curl_loaded();

/// Throws std::runtime_error if the library is not installed.
void* curl_symbol(const char* name);

#define POLYDRA_CURL(function) reinterpret_cast<decltype(&(function))>(curl_symbol(#function))

/// A handle that uses no proxy, follows no redirect and takes in only so much. For one thread.
class Transfer {
 public:
  struct Limits {
    std::chrono::milliseconds time;
    std::size_t bytes = 0;  ///< Of the body, and again of the headers.
  };

  struct Response {
    long status = 0;
    std::string headers{};  ///< Trailers too.
    std::string body{};
  };

  Transfer(std::vector<std::string> header_lines, Limits limits);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  template <class Value>
  void set(CURLoption option, Value value) const {
    require(POLYDRA_CURL(curl_easy_setopt)(handle(), option, value));
  }
  [[nodiscard]] CURL* handle() const { return handle_.get(); }

  /// The response of a run that ended with `result`. Throws std::runtime_error unless it is whole.
  Response finish(CURLcode result);

 private:
  struct Buffer {
    std::size_t limit = 0;
    std::string text{};
  };

  static void require(CURLcode result);
  static std::size_t append(char* data, std::size_t one, std::size_t size, void* buffer) noexcept;

  std::vector<std::string> header_lines_;
  std::vector<curl_slist> header_list_;
  Buffer headers_;
  Buffer body_;
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle_;
};

}  // namespace polydra::tpu
