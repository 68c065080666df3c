#include "core/http/client.hpp"

#include <curl/curl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/crypto.h>

#include <array>

#include "core/base/text.hpp"
#include "core/http/proxy.hpp"

namespace polydra::core {
namespace {

struct ListDeleter {
  void operator()(curl_slist* list) const { curl_slist_free_all(list); }
};
using TextList = std::unique_ptr<curl_slist, ListDeleter>;

TextList to_list(const std::vector<std::string>& texts) {
  curl_slist* list = nullptr;
  for (const auto& text : texts) list = curl_slist_append(list, text.c_str());
  return TextList(list);
}

struct Transfer {
  CURL* easy;
  const std::string& peer;
  const Request& request;
  Response response{};
  bool ended_by_reader = false;
  std::exception_ptr failure{};
};

std::size_t receive(char* data, std::size_t /*one*/, std::size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  curl_easy_getinfo(transfer.easy, CURLINFO_RESPONSE_CODE, &transfer.response.status);
  try {
    if (transfer.request.on_data && transfer.response.status / 100 == 2) {
      transfer.ended_by_reader = !transfer.request.on_data({data, size});
      return transfer.ended_by_reader ? 0 : size;
    }
    if (transfer.response.body.append(data, size).size() <= max_response_size) return size;
    throw Error("{}'s answer is over the limit of {} MiB", transfer.peer, max_response_size / mib);
  } catch (...) {
    transfer.failure = std::current_exception();
    return 0;
  }
}

// Keep-alives find a dead peer of an idle connection; this finds one that is being written to.
int limit_silence(void* /*context*/, curl_socket_t socket, curlsocktype /*purpose*/) {
  constexpr unsigned milliseconds = 45'000;
  ::setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &milliseconds, sizeof milliseconds);
  return CURL_SOCKOPT_OK;
}

void set_pem(CURL* easy, CURLoption option, const std::string& pem) {
  curl_blob blob{const_cast<char*>(pem.data()), pem.size(), CURL_BLOB_COPY};
  curl_easy_setopt(easy, option, pem.empty() ? nullptr : &blob);
}

std::string host_of(const std::string& url) {
  const auto start = url.find("://") + 3;
  const auto end = url[start] == '[' ? url.find(']', start) + 1 : url.find_first_of(":/", start);
  return url.substr(start, end - start);
}

std::optional<std::string> url_part(CURLU* url, CURLUPart which) {
  char* text = nullptr;
  if (curl_url_get(url, which, &text, 0) != CURLUE_OK) return std::nullopt;
  const std::unique_ptr<char, void (*)(void*)> owned(text, curl_free);
  return text;
}

}  // namespace

struct HttpClient::Handles {
  // The multi handle owns the open connection, and lets a wait be interrupted.
  CURLM* multi = curl_multi_init();
  CURL* easy = curl_easy_init();
  std::string base_url;
  TextList connect_to;
  std::string host_header;
  std::array<char, CURL_ERROR_SIZE> error{};

  ~Handles() {
    curl_easy_cleanup(easy);
    curl_multi_cleanup(multi);
  }

  [[nodiscard]] curl_off_t bytes_received() const {
    long headers = 0;
    curl_off_t body = 0;
    curl_easy_getinfo(easy, CURLINFO_HEADER_SIZE, &headers);
    curl_easy_getinfo(easy, CURLINFO_SIZE_DOWNLOAD_T, &body);
    return headers + body;
  }

  // libcurl's own limit on slow transfers would wake an idle agent every second.
  [[nodiscard]] CURLcode run(Duration silence_limit, const std::stop_token& stop) const {
    const std::stop_callback interrupt(stop, [&] { curl_multi_wakeup(multi); });
    curl_multi_add_handle(multi, easy);
    auto result = CURLE_ABORTED_BY_CALLBACK;
    auto give_up_at = after(silence_limit);
    curl_off_t received = 0;
    int running = 1;
    while (curl_multi_perform(multi, &running) == CURLM_OK && running > 0 &&
           !stop.stop_requested()) {
      if (const auto now = bytes_received(); std::exchange(received, now) != now)
        give_up_at = after(silence_limit);
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(give_up_at - Clock::now());
      if (left <= 0ms) {
        result = CURLE_OPERATION_TIMEDOUT;
        break;
      }
      curl_multi_poll(multi, nullptr, 0, static_cast<int>(left.count()), nullptr);
    }
    int queued = 0;
    if (const auto* done = curl_multi_info_read(multi, &queued)) result = done->data.result;
    curl_multi_remove_handle(multi, easy);
    return result;
  }
};

HttpClient::HttpClient(ClientOptions options) : options_(std::move(options)) {
  [[maybe_unused]] static const auto initialised = [] {
    // A thread of the pool may end while the process exits, and needs OpenSSL to free its state.
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
    return curl_global_init(CURL_GLOBAL_DEFAULT);
  }();
  handles_ = std::make_unique<Handles>();
  auto* easy = handles_->easy;
  handles_->base_url = options_.url;
  const auto host = host_of(options_.url);
  // libcurl verifies the URL's host, so the URL gets the name and the connection the real host.
  if (!options_.tls_server_name.empty()) {
    const auto start = options_.url.find("://") + 3;
    handles_->base_url.replace(start, host.size(), options_.tls_server_name);
    handles_->host_header =
        "Host: " + options_.url.substr(start, options_.url.find('/', start) - start);
    handles_->connect_to = to_list({"::" + host + ":"});
    curl_easy_setopt(easy, CURLOPT_CONNECT_TO, handles_->connect_to.get());
  }
  if (options_.proxy) {
    // With both set, even to nothing, libcurl reads no proxy variable itself.
    curl_easy_setopt(easy, CURLOPT_PROXY, options_.proxy->c_str());
    curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
  }
  curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, options_.skip_tls_verify ? 0L : 1L);
  curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, options_.skip_tls_verify ? 0L : 2L);
  curl_easy_setopt(easy, CURLOPT_SSLVERSION, CURL_SSLVERSION_TLSv1_2);
  if (!options_.trusts_system_authorities) {
    const auto& file = options_.ca_file;
    curl_easy_setopt(easy, CURLOPT_CAINFO, file.empty() ? nullptr : file.c_str());
    curl_easy_setopt(easy, CURLOPT_CAPATH, nullptr);
  }
  // Each connection carries one request at a time, so HTTP/2 would only add its overhead.
  curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
  curl_easy_setopt(easy, CURLOPT_USERAGENT, (options_.program + "/" POLYDRA_VERSION).c_str());
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, 10L);
  curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, 24 * 3600L);
  curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, 30L);
  curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, 5L);
  curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, limit_silence);
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive);
  curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, handles_->error.data());
  curl_multi_setopt(handles_->multi, CURLMOPT_MAXCONNECTS, 1L);
}

HttpClient::~HttpClient() = default;

Response HttpClient::perform(const Request& request, const CallContext& call,
                             const Credentials& credentials) {
  auto* easy = handles_->easy;
  // libcurl reconnects by itself when these differ from the open connection's.
  set_pem(easy, CURLOPT_CAINFO_BLOB, credentials.authority);
  set_pem(easy, CURLOPT_SSLCERT_BLOB, credentials.certificate);
  set_pem(easy, CURLOPT_SSLKEY_BLOB, credentials.key);

  auto lines = request.headers;
  lines.insert(lines.end(), {"Accept: " + request.accept, "Expect:"});
  if (!handles_->host_header.empty()) lines.push_back(handles_->host_header);
  if (!credentials.token.empty() && options_.url.starts_with("https:")) {
    lines.push_back("Authorization: Bearer " + credentials.token);
  }
  if (request.body.empty()) {
    curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
  } else {
    const auto* usual =
        request.method == "PATCH" ? "application/merge-patch+json" : "application/json";
    lines.push_back("Content-Type: " +
                    (request.content_type.empty() ? usual : request.content_type));
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE, static_cast<long>(request.body.size()));
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request.body.data());
  }
  const auto headers = to_list(lines);
  Transfer transfer{easy, options_.peer, request};
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(call.deadline - Clock::now());
  curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(easy, CURLOPT_URL, (handles_->base_url + request.path).c_str());
  curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, std::max<long>(left.count(), 1));

  const auto result = handles_->run(request.silence_limit, call.stop);
  if (transfer.failure) std::rethrow_exception(transfer.failure);
  if (result != CURLE_OK && !transfer.ended_by_reader) {
    // The detailed text has timings in it, which would make each retry look like a new problem.
    const bool timed = result == CURLE_COULDNT_CONNECT || result == CURLE_OPERATION_TIMEDOUT;
    const bool detailed = !timed && handles_->error[0] != '\0';
    const auto message =
        fmt::format("cannot reach {} at {}: {}", options_.peer, options_.url,
                    detailed ? handles_->error.data() : curl_easy_strerror(result));
    if (result == CURLE_OPERATION_TIMEDOUT) throw TimedOut("{}", message);
    throw ConnectionError("{}", message);
  }
  curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &transfer.response.status);
  curl_off_t retry_after = 0;
  curl_easy_getinfo(easy, CURLINFO_RETRY_AFTER, &retry_after);
  if (retry_after > 0) {
    transfer.response.retry_after = std::chrono::seconds(std::min<curl_off_t>(retry_after, 3600));
  }
  return std::move(transfer.response);
}

bool is_safe_for_tokens(const std::string& url) {
  // libcurl's own parser is used, since another parser could see another host.
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return false;
  if (url_part(parsed.get(), CURLUPART_USER) || url.find_first_of("?#") != std::string::npos)
    return false;
  const auto host = url_part(parsed.get(), CURLUPART_HOST).value_or("");
  return url.starts_with("https://") ||
         (url.starts_with("http://") && is_loopback(between(host, "[", "]").value_or(host)));
}

}  // namespace polydra::core
