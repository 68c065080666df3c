#include "tests/bench/stopwatch/claim_reader.hpp"

#include <utility>

#include "core/base/error.hpp"

namespace polydra::bench {
namespace {

constexpr long kept_connections = 64;

std::size_t append(char* data, std::size_t /*one*/, std::size_t size, void* body) {
  static_cast<std::string*>(body)->append(data, size);
  return size;
}

}  // namespace

ClaimReader::ClaimReader(std::string authority_file, std::string token)
    : authority_file_(std::move(authority_file)),
      token_(std::move(token)),
      multi_(curl_multi_init(), curl_multi_cleanup) {
  curl_multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS, kept_connections);
}

ClaimReader::Easy ClaimReader::new_handle() const {
  Easy easy(curl_easy_init(), curl_easy_cleanup);
  curl_easy_setopt(easy.get(), CURLOPT_CAINFO, authority_file_.c_str());
  curl_easy_setopt(easy.get(), CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
  curl_easy_setopt(easy.get(), CURLOPT_XOAUTH2_BEARER, token_.c_str());
  curl_easy_setopt(easy.get(), CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
  curl_easy_setopt(easy.get(), CURLOPT_PROXY, "");
  curl_easy_setopt(easy.get(), CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy.get(), CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(easy.get(), CURLOPT_TIMEOUT, 60L);
  curl_easy_setopt(easy.get(), CURLOPT_WRITEFUNCTION, append);
  return easy;
}

std::vector<std::string> ClaimReader::get(const std::vector<std::string>& urls, Format format) {
  std::vector<std::string> bodies(urls.size());
  while (handles_.size() < urls.size()) handles_.push_back(new_handle());
  for (std::size_t i = 0; i < urls.size(); ++i) {
    curl_easy_setopt(handles_[i].get(), CURLOPT_URL, urls[i].c_str());
    curl_easy_setopt(handles_[i].get(), CURLOPT_WRITEDATA, &bodies[i]);
    curl_easy_setopt(handles_[i].get(), CURLOPT_HTTPHEADER,
                     format == Format::protobuf ? in_protobuf_.get() : nullptr);
    curl_multi_add_handle(multi_.get(), handles_[i].get());
  }
  int running = 1;
  while (curl_multi_perform(multi_.get(), &running) == CURLM_OK && running > 0) {
    curl_multi_poll(multi_.get(), nullptr, 0, 1000, nullptr);
  }
  CURLcode failure = CURLE_OK;
  int queued = 0;
  while (const auto* done = curl_multi_info_read(multi_.get(), &queued)) {
    if (done->data.result != CURLE_OK) failure = done->data.result;
    curl_multi_remove_handle(multi_.get(), done->easy_handle);
  }
  if (failure != CURLE_OK)
    throw core::Error("cannot read a claim: {}", curl_easy_strerror(failure));
  return bodies;
}

}  // namespace polydra::bench
