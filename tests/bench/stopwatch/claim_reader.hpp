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

  /// The bodies. Asks for all at once, each on a connection that is kept for the next time.
  std::vector<std::string> get(const std::vector<std::string>& urls);

 private:
  using Easy = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;
  [[nodiscard]] Easy new_handle() const;

  std::string authority_file_;
  std::string token_;
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_;
  std::vector<Easy> handles_;
};

}  // namespace polydra::bench
