#include "tpu/http_client.hpp"

#include <curl/curl.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include <stdexcept>

namespace polydra::tpu {
namespace {

constexpr const char* library_name = "libcurl.so.4";
constexpr long connect_timeout_ms = 2'000;
constexpr long timeout_ms = 10'000;
// The most that a metadata value may hold.
constexpr std::size_t largest_body = std::size_t{256} << 10;

template <class Function>
Function* load(const char* name) {
  // Never closed: the TLS libraries behind it cannot be unloaded safely.
  void* library = ::dlopen(library_name, RTLD_NOW | RTLD_LOCAL);
  void* symbol = library != nullptr ? ::dlsym(library, name) : nullptr;
  if (symbol == nullptr) {
    throw std::runtime_error(fmt::format("{}; install {}", ::dlerror(), library_name));
  }
  return reinterpret_cast<Function*>(symbol);
}

struct Curl {
  decltype(&curl_easy_init) init = load<decltype(curl_easy_init)>("curl_easy_init");
  decltype(&curl_easy_cleanup) cleanup = load<decltype(curl_easy_cleanup)>("curl_easy_cleanup");
  decltype(&curl_easy_setopt) set = load<decltype(curl_easy_setopt)>("curl_easy_setopt");
  decltype(&curl_easy_perform) perform = load<decltype(curl_easy_perform)>("curl_easy_perform");
  decltype(&curl_easy_getinfo) info = load<decltype(curl_easy_getinfo)>("curl_easy_getinfo");
  decltype(&curl_easy_strerror) explain = load<decltype(curl_easy_strerror)>("curl_easy_strerror");
};

const Curl& curl() {
  static const Curl functions;
  return functions;
}

std::size_t append_body(char* data, std::size_t /*one*/, std::size_t size, void* context) noexcept {
  auto& body = *static_cast<std::string*>(context);
  if (body.size() + size > largest_body) return 0;
  body.append(data, size);
  return size;
}

int abandon_if_stopped(void* context, curl_off_t, curl_off_t, curl_off_t, curl_off_t) noexcept {
  return static_cast<const std::stop_token*>(context)->stop_requested() ? 1 : 0;
}

}  // namespace

struct HttpClient::Session {
  std::string header;
  std::stop_token stop;
  curl_slist headers{header.data(), nullptr};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle{curl().init(), curl().cleanup};

  Session(std::string header_line, std::stop_token token)
      : header(std::move(header_line)), stop(std::move(token)) {}

  template <class Value>
  void set(CURLoption option, Value value) const {
    const auto result = curl().set(handle.get(), option, value);
    if (result != CURLE_OK) throw std::runtime_error(curl().explain(result));
  }
};

HttpClient::HttpClient(const std::string& header, std::stop_token stop)
    : session_(std::make_unique<Session>(header, std::move(stop))) {
  session_->set(CURLOPT_PROXY, "");
  session_->set(CURLOPT_NOSIGNAL, 1L);
  session_->set(CURLOPT_CONNECTTIMEOUT_MS, connect_timeout_ms);
  session_->set(CURLOPT_TIMEOUT_MS, timeout_ms);
  session_->set(CURLOPT_HTTPHEADER, &session_->headers);
  session_->set(CURLOPT_WRITEFUNCTION, append_body);
  session_->set(CURLOPT_XFERINFOFUNCTION, abandon_if_stopped);
  session_->set(CURLOPT_XFERINFODATA, &session_->stop);
  session_->set(CURLOPT_NOPROGRESS, 0L);
}

HttpClient::~HttpClient() = default;

HttpClient::Response HttpClient::get(const std::string& url) {
  Response response;
  session_->set(CURLOPT_URL, url.c_str());
  session_->set(CURLOPT_WRITEDATA, &response.body);
  const auto result = curl().perform(session_->handle.get());
  if (result == CURLE_WRITE_ERROR) throw std::runtime_error("the response is too large");
  if (result != CURLE_OK) throw std::runtime_error(curl().explain(result));
  curl().info(session_->handle.get(), CURLINFO_RESPONSE_CODE, &response.status);
  return response;
}

}  // namespace polydra::tpu
