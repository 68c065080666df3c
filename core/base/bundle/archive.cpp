#include "core/base/bundle/archive.hpp"

#include <fcntl.h>
#include <zlib.h>

#include <numeric>

#include "core/base/error.hpp"
#include "core/base/files.hpp"

namespace polydra::core {
namespace {

constexpr std::size_t tar_block = 512;

/// The ustar header of a plain file that root owns.
std::string tar_header(const std::string& path, std::size_t size, std::time_t time) {
  if (path.size() > 99) throw Error("the path {} is too long for an archive", quote(path));
  std::string header(tar_block, '\0');
  const auto put = [&](std::size_t offset, const std::string& field) {
    header.replace(offset, field.size(), field);
  };
  put(0, path);
  put(100, "0000644");
  put(108, "0000000");
  put(116, "0000000");
  put(124, fmt::format("{:011o}", size));
  put(136, fmt::format("{:011o}", time));
  put(148, std::string(8, ' '));  // The checksum counts its own field as spaces.
  put(156, "0");
  put(257, "ustar");
  put(263, "00");
  const auto add = [](unsigned sum, char c) { return sum + static_cast<unsigned char>(c); };
  put(148, fmt::format("{:06o}", std::accumulate(header.begin(), header.end(), 0U, add)) + '\0');
  return header;
}

std::string gzipped(std::string bytes) {
  constexpr int with_gzip_header = 16;
  constexpr int usual_memory_level = 8;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + with_gzip_header,
                   usual_memory_level, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw SystemError("compress", "the archive", ENOMEM);
  }
  std::string packed(::deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  const int result = ::deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  ::deflateEnd(&stream);
  if (result != Z_STREAM_END) throw Error("cannot compress the archive: {}", ::zError(result));
  return packed;
}

bool is_standard_output(const std::string& file) { return file.empty() || file == "-"; }

void refuse_terminal(int descriptor) {
  if (::isatty(descriptor) == 0) return;
  throw UsageError(
      "the archive is binary, and is not written to a terminal; add -f FILE.tgz, or redirect the "
      "output to a file");
}

}  // namespace

std::string gzipped_tar(const TextMap& files, std::time_t time) {
  std::string tar;
  for (const auto& [path, content] : files) {
    tar += tar_header(path, content.size(), time) + content;
    tar.append((tar_block - content.size() % tar_block) % tar_block, '\0');
  }
  tar.append(2 * tar_block, '\0');
  return gzipped(std::move(tar));
}

void require_archive_destination(const std::string& file) {
  if (is_standard_output(file)) refuse_terminal(STDOUT_FILENO);
}

void write_archive(const std::string& file, std::string_view archive) {
  const auto name = is_standard_output(file) ? "standard output" : file;
  // The file is not replaced by a rename, since it may be a pipe or a device.
  const Fd output(
      is_standard_output(file)
          ? ::dup(STDOUT_FILENO)
          : ::open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY | O_CLOEXEC, 0644));
  if (!output) throw SystemError("write to", name);
  refuse_terminal(output.get());
  while (!archive.empty()) {
    const auto count = ::write(output.get(), archive.data(), archive.size());
    if (count < 0 && errno != EINTR) throw SystemError("write to", name);
    if (count > 0) archive.remove_prefix(count);
  }
}

}  // namespace polydra::core
