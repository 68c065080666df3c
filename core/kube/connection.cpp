#include "core/kube/connection.hpp"

#include <curl/curl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <array>

#include "core/base/error.hpp"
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
    throw Error("the API server's answer is over the limit of {} MiB", max_response_size / mib);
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

}  // namespace

struct Connection::Handles {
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

Connection::Connection(const ClusterAccess& access) : access_(access) {
  [[maybe_unused]] static const auto initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  handles_ = std::make_unique<Handles>();
  auto* easy = handles_->easy;
  handles_->base_url = access.server;
  const auto host = host_of(access.server);
  // libcurl verifies the URL's host, so that gets the name, and the rest keeps the real host.
  if (!access.tls_server_name.empty()) {
    const auto start = access.server.find("://") + 3;
    handles_->base_url.replace(start, host.size(), access.tls_server_name);
    handles_->host_header =
        "Host: " + access.server.substr(start, access.server.find('/', start) - start);
    handles_->connect_to = to_list({"::" + host + ":"});
    curl_easy_setopt(easy, CURLOPT_CONNECT_TO, handles_->connect_to.get());
  }
  // With both set, even to nothing, libcurl reads no proxy variable itself.
  const auto proxy = proxy_for(access.server, access.proxy_url, proxy_variables_from_environment());
  curl_easy_setopt(easy, CURLOPT_PROXY, proxy.c_str());
  curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
  curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, access.skip_tls_verify ? 0L : 1L);
  curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, access.skip_tls_verify ? 0L : 2L);
  curl_easy_setopt(easy, CURLOPT_SSLVERSION, CURL_SSLVERSION_TLSv1_2);
  if (!access.authority.empty()) {
    curl_easy_setopt(easy, CURLOPT_CAINFO, nullptr);
    curl_easy_setopt(easy, CURLOPT_CAPATH, nullptr);
  }
  // Each connection carries one request at a time, so HTTP/2 would only add its overhead.
  curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
  curl_easy_setopt(easy, CURLOPT_USERAGENT, "polydra/" POLYDRA_VERSION);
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

Connection::~Connection() = default;

Response Connection::perform(const Request& request, const Credentials& credentials,
                             const CallContext& call) {
  auto* easy = handles_->easy;
  // libcurl reconnects by itself when these differ from the open connection's.
  set_pem(easy, CURLOPT_CAINFO_BLOB, credentials.authority);
  set_pem(easy, CURLOPT_SSLCERT_BLOB, credentials.certificate);
  set_pem(easy, CURLOPT_SSLKEY_BLOB, credentials.key);

  std::vector<std::string> lines{"Accept: " + request.accept, "Expect:"};
  if (!handles_->host_header.empty()) lines.push_back(handles_->host_header);
  // As in kubectl, a token is never sent in the clear.
  if (!credentials.token.empty() && access_.server.starts_with("https:")) {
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
  Transfer transfer{easy, request};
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
        fmt::format("cannot reach the API server at {}: {}", access_.server,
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

}  // namespace polydra::core
