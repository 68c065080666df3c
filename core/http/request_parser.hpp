#pragma once

#include <boost/beast/http/basic_parser.hpp>
#include <string>
#include <string_view>

namespace polydra::core {

/// Only what the server reads. Beast's own container of fields takes twenty times the size of a
/// header that is made of short ones.
struct RequestHead {
  std::string method{};
  std::string path{};
  std::string query{};
  std::string authorization{};
  std::string content_type{};
  bool has_range = false;
  bool has_encoding = false;
  bool expects_continue = false;
};

/// Parses one HTTP request from the pieces in which it arrives, in bounded memory.
class RequestParser : private boost::beast::http::basic_parser<true> {
 public:
  RequestParser(std::size_t header_size, std::size_t body_size);

  /// Returns the status with which to refuse the request, or 0. Not to be called after a refusal.
  [[nodiscard]] int feed(std::string_view bytes);

  using basic_parser::is_done;
  using basic_parser::is_header_done;

  RequestHead head;
  std::string body;

 private:
  using Text = boost::beast::string_view;
  using Code = boost::beast::error_code;

  void on_request_impl(boost::beast::http::verb verb, Text method, Text target, int version,
                       Code& error) override;
  void on_field_impl(boost::beast::http::field field, Text name, Text value, Code& error) override;
  void on_body_init_impl(const boost::optional<std::uint64_t>& length, Code& error) override;
  std::size_t on_body_impl(Text bytes, Code& error) override;
  std::size_t on_chunk_body_impl(std::uint64_t remaining, Text bytes, Code& error) override;
  void on_response_impl(int /*status*/, Text /*reason*/, int /*version*/,
                        Code& /*error*/) override {}
  void on_header_impl(Code& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/, Code& /*error*/) override {
  }
  void on_finish_impl(Code& /*error*/) override {}

  const std::size_t header_size_;
  std::size_t parsed_header_size_ = 0;
  std::string unparsed_;
};

}  // namespace polydra::core
