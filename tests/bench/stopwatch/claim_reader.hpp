#pragma once

#include <curl/curl.h>

#include <memory>
#include <string>
#include <vector>

namespace polydra::bench {

/// The floor's GETs. Bare libcurl rather than the agent's client, whose costs would pad the floor.
class ClaimReader {
 public:
  ClaimReader(std::string authority_file, std::string token);

  enum class Format { json, protobuf };

  /// The bodies. Asks for all at once, each on a connection that is kept for the next time.
  std::vector<std::string> get(const std::vector<std::string>& urls, Format format);

 private:
  using Easy = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;
  [[nodiscard]] Easy new_handle() const;

  std::string authority_file_;
  std::string token_;
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> in_protobuf_{
      curl_slist_append(nullptr, "Accept: application/vnd.kubernetes.protobuf"),
      curl_slist_free_all};
  std::vector<Easy> handles_;
};

}  // namespace polydra::bench
