#include "controller/node_pools/cloud/http.hpp"

#include <arpa/inet.h>
#include <curl/curl.h>

#include "core/kube/connection.hpp"

namespace polydra::controller::pools {
namespace {

std::optional<std::string> url_part(CURLU* url, CURLUPart which) {
  char* text = nullptr;
  if (curl_url_get(url, which, &text, 0) != CURLUE_OK) return std::nullopt;
  const std::unique_ptr<char, void (*)(void*)> owned(text, curl_free);
  return text;
}

bool is_loopback(const std::string& host) {
  in_addr address{};
  return host == "localhost" || host == "[::1]" ||
         (::inet_pton(AF_INET, host.c_str(), &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}

std::size_t append_to_body(char* data, std::size_t /*one*/, std::size_t size, void* context) {
  auto& body = *static_cast<std::string*>(context);
  return body.append(data, size).size() <= core::max_response_size ? size : 0;
}

int abort_if_stopping(void* stop, curl_off_t /*unused*/, curl_off_t /*unused*/,
                      curl_off_t /*unused*/, curl_off_t /*unused*/) {
  return static_cast<const std::stop_token*>(stop)->stop_requested() ? 1 : 0;
}

CURL* new_easy_handle() {
  [[maybe_unused]] static const auto initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  return curl_easy_init();
}

}  // namespace

bool is_safe_for_tokens(const std::string& url) {
  // By libcurl's own parser, since another could see another host.
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return false;
  if (url_part(parsed.get(), CURLUPART_USER) || url.find_first_of("?#") != std::string::npos)
    return false;
  return url.starts_with("https://") ||
         (url.starts_with("http://") &&
          is_loopback(url_part(parsed.get(), CURLUPART_HOST).value_or("")));
}

HttpClient::HttpClient(Server server)
    : server_(std::move(server)), easy_(new_easy_handle(), curl_easy_cleanup) {
  auto* easy = easy_.get();
  if (!server_.proxied || !server_.url.starts_with("https:"))
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
  if (!server_.ca_file.empty()) {
    curl_easy_setopt(easy, CURLOPT_CAINFO, server_.ca_file.c_str());
    curl_easy_setopt(easy, CURLOPT_CAPATH, nullptr);
  }
  curl_easy_setopt(easy, CURLOPT_SSLVERSION, CURL_SSLVERSION_TLSv1_2);
  curl_easy_setopt(easy, CURLOPT_USERAGENT, "polydra-controller/" POLYDRA_VERSION);
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, 10L);
  curl_easy_setopt(easy, CURLOPT_TIMEOUT, static_cast<long>(core::whole_seconds(server_.timeout)));
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, append_to_body);
  curl_easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, abort_if_stopping);
  curl_easy_setopt(easy, CURLOPT_NOPROGRESS, 0L);
}

HttpAnswer HttpClient::send(const char* method, const std::string& path, const std::string& header,
                            const std::string& body, const std::stop_token& stop) {
  auto* easy = easy_.get();
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(nullptr, header.c_str()), curl_slist_free_all);
  if (body.empty()) {
    curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
  } else {
    curl_slist_append(headers.get(), "Content-Type: application/json");
    curl_slist_append(headers.get(), "Expect:");
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body.c_str());
  }
  HttpAnswer answer;
  curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method);
  curl_easy_setopt(easy, CURLOPT_URL, (server_.url + path).c_str());
  curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, &answer.body);
  curl_easy_setopt(easy, CURLOPT_XFERINFODATA, &stop);
  if (const auto result = curl_easy_perform(easy); result != CURLE_OK)
    throw Error("no answer from {}: {}", server_.url, curl_easy_strerror(result));
  curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &answer.status);
  curl_off_t seconds = 0;
  curl_easy_getinfo(easy, CURLINFO_RETRY_AFTER, &seconds);
  answer.retry_after = std::chrono::seconds(std::clamp<curl_off_t>(seconds, 0, 600));
  return answer;
}

}  // namespace polydra::controller::pools
