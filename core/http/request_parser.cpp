#include "core/http/request_parser.hpp"

namespace polydra::core {

namespace http = boost::beast::http;

RequestParser::RequestParser(std::size_t header_size, std::size_t body_size)
    : header_size_(header_size) {
  header_limit(static_cast<std::uint32_t>(header_size));
  body_limit(body_size);
}

int RequestParser::feed(std::string_view bytes) {
  unparsed_ += bytes;
  Code error;
  std::size_t parsed = 0;
  // Beast's eager mode would do this loop, but in 1.74 it forgets that the body is too large.
  while (!error && !is_done() && parsed < unparsed_.size()) {
    const bool is_in_header = !is_header_done();
    const auto size =
        put(boost::asio::const_buffer(unparsed_.data(), unparsed_.size()) + parsed, error);
    parsed += size;
    if (is_in_header) parsed_header_size_ += size;
  }
  unparsed_.erase(0, is_done() ? unparsed_.size() : parsed);

  // Beast counts neither the fields that it has already consumed, nor a chunk's header or trailer.
  const auto size = is_header_done() ? std::max(parsed_header_size_, unparsed_.size())
                                     : parsed_header_size_ + unparsed_.size();
  if (error == http::error::body_limit) return 413;
  if (error && error != http::error::need_more && error != http::error::header_limit) return 400;
  if (error == http::error::header_limit || size > header_size_)
    return head.method.empty() ? 414 : 431;
  return 0;
}

void RequestParser::on_request_impl(http::verb /*verb*/, Text method, Text target, int /*version*/,
                                    Code& /*error*/) {
  const auto mark = target.find('?');
  head.method = std::string(method);
  head.path = std::string(target.substr(0, mark));
  if (mark != Text::npos) head.query = std::string(target.substr(mark + 1));
}

void RequestParser::on_field_impl(http::field field, Text /*name*/, Text value, Code& /*error*/) {
  // A trailer must not change what has already been checked.
  if (is_header_done()) return;
  if (field == http::field::authorization) head.authorization = std::string(value);
  if (field == http::field::content_type) head.content_type = std::string(value);
  if (field == http::field::range) head.has_range = true;
  if (field == http::field::content_encoding) head.has_encoding = true;
  if (field == http::field::expect)
    head.expects_continue = boost::beast::iequals(value, "100-continue");
}

void RequestParser::on_body_init_impl(const boost::optional<std::uint64_t>& length,
                                      Code& /*error*/) {
  body.reserve(length.value_or(0));
}

std::size_t RequestParser::on_body_impl(Text bytes, Code& /*error*/) {
  body.append(bytes.data(), bytes.size());
  return bytes.size();
}

std::size_t RequestParser::on_chunk_body_impl(std::uint64_t /*remaining*/, Text bytes,
                                              Code& error) {
  return on_body_impl(bytes, error);
}

}  // namespace polydra::core
