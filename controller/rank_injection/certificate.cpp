#include "controller/rank_injection/certificate.hpp"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

namespace polydra::controller::rank_injection {
namespace {

// For an API server whose clock is behind ours.
constexpr std::time_t backdating = 3600;

using OwnedBio = std::unique_ptr<BIO, decltype(&BIO_free)>;
using OwnedKey = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using OwnedX509 = std::unique_ptr<X509, decltype(&X509_free)>;

void require_openssl(bool succeeded) {
  if (succeeded) return;
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  throw Error("cannot make a certificate: {}", reason == nullptr ? "OpenSSL failed" : reason);
}

OwnedBio reader_of(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free};
}

// Without this, OpenSSL would ask the terminal for an encrypted key's password.
int no_password(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*context*/) { return -1; }

OwnedX509 read_x509(const OwnedBio& reader) {
  return {PEM_read_bio_X509(reader.get(), nullptr, no_password, nullptr), X509_free};
}

std::string written(const std::function<int(BIO*)>& write) {
  const OwnedBio memory(BIO_new(BIO_s_mem()), BIO_free);
  require_openssl(memory && write(memory.get()) == 1);
  std::string text(BIO_ctrl_pending(memory.get()), '\0');
  BIO_read(memory.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

std::string pem_of(const OwnedX509& certificate) {
  return written([&](BIO* out) { return PEM_write_bio_X509(out, certificate.get()); });
}

std::time_t seconds_of(const ASN1_TIME* time) {
  std::tm parts{};
  return ASN1_TIME_to_tm(time, &parts) == 1 ? ::timegm(&parts) : 0;
}

bool is_ip_address(const std::string& name) {
  in6_addr address{};
  return ::inet_pton(AF_INET, name.c_str(), &address) == 1 ||
         ::inet_pton(AF_INET6, name.c_str(), &address) == 1;
}

struct KeyAndCertificate {
  OwnedKey key;
  OwnedX509 certificate;
};

// Signed by itself if there is no issuer.
KeyAndCertificate new_certificate(std::string_view role, const KeyAndCertificate* issuer,
                                  std::time_t now, std::time_t expiry,
                                  const std::map<int, std::string>& extensions) {
  KeyAndCertificate issued{{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free},
                           {X509_new(), X509_free}};
  const auto& signer = issuer == nullptr ? issued : *issuer;
  auto* made = issued.certificate.get();
  std::uint64_t serial = 0;
  require_openssl(issued.key && made != nullptr &&
                  RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof serial) == 1);
  // A name of its own, since several authorities are trusted at once.
  const auto name = fmt::format("polydra-wiring {} {:x}", role, serial);
  require_openssl(
      X509_set_version(made, X509_VERSION_3) == 1 &&
      ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial | 1U) == 1 &&
      ASN1_TIME_set(X509_getm_notBefore(made), now - backdating) != nullptr &&
      ASN1_TIME_set(X509_getm_notAfter(made), expiry) != nullptr &&
      X509_NAME_add_entry_by_NID(X509_get_subject_name(made), NID_commonName, MBSTRING_ASC,
                                 reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1,
                                 0) == 1 &&
      X509_set_issuer_name(made, X509_get_subject_name(signer.certificate.get())) == 1 &&
      X509_set_pubkey(made, issued.key.get()) == 1);
  X509V3_CTX context{};
  X509V3_set_ctx(&context, signer.certificate.get(), made, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    const std::unique_ptr<X509_EXTENSION, decltype(&X509_EXTENSION_free)> extension(
        X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()), X509_EXTENSION_free);
    require_openssl(extension && X509_add_ext(made, extension.get(), -1) == 1);
  }
  require_openssl(X509_sign(made, signer.key.get(), EVP_sha256()) > 0);
  return issued;
}

}  // namespace

CertificateTexts issue_certificate(const HostNames& names, std::time_t now,
                                   std::chrono::seconds lifetime) {
  std::vector<std::string> alternatives;
  for (const auto& name : names)
    alternatives.push_back((is_ip_address(name) ? "IP:" : "DNS:") + name);
  const auto expiry = now + lifetime.count();
  const auto authority = new_certificate("authority", nullptr, now, expiry,
                                         {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                          {NID_key_usage, "critical,keyCertSign"},
                                          {NID_subject_key_identifier, "hash"}});
  const auto server = new_certificate("server", &authority, now, expiry,
                                      {{NID_basic_constraints, "critical,CA:FALSE"},
                                       {NID_key_usage, "critical,digitalSignature"},
                                       {NID_ext_key_usage, "serverAuth"},
                                       {NID_authority_key_identifier, "keyid"},
                                       {NID_subject_alt_name, join(alternatives, ",")}});
  return {pem_of(authority.certificate), pem_of(server.certificate), written([&](BIO* out) {
            return PEM_write_bio_PrivateKey(out, server.key.get(), nullptr, nullptr, 0, nullptr,
                                            nullptr);
          })};
}

std::optional<Certificate> Certificate::parse(const CertificateTexts& texts) {
  const auto authority = read_x509(reader_of(texts.authority));
  auto certificate = read_x509(reader_of(texts.certificate));
  OwnedKey key(PEM_read_bio_PrivateKey(reader_of(texts.key).get(), nullptr, no_password, nullptr),
               EVP_PKEY_free);
  const bool sound = authority && certificate && key &&
                     X509_check_private_key(certificate.get(), key.get()) == 1 &&
                     X509_verify(certificate.get(), X509_get0_pubkey(authority.get())) == 1;
  // What is left in this thread's queue would be blamed on its next connection.
  ERR_clear_error();
  if (!sound) return std::nullopt;
  Certificate parsed;
  parsed.authority_ = pem_of(authority);
  parsed.issued_ = seconds_of(X509_get0_notBefore(certificate.get())) + backdating;
  parsed.expiry_ = seconds_of(X509_get0_notAfter(certificate.get()));
  parsed.certificate_ = std::move(certificate);
  parsed.key_ = std::move(key);
  return parsed;
}

bool Certificate::covers(const HostNames& names) const {
  return std::ranges::all_of(names, [&](const std::string& name) {
    return (is_ip_address(name)
                ? X509_check_ip_asc(certificate_.get(), name.c_str(), 0)
                : X509_check_host(certificate_.get(), name.data(), name.size(),
                                  X509_CHECK_FLAG_NEVER_CHECK_SUBJECT, nullptr)) == 1;
  });
}

std::chrono::seconds Certificate::lifetime() const {
  return std::chrono::seconds(expiry_ - issued_);
}

std::time_t Certificate::renewal() const { return expiry_ - std::abs(expiry_ - issued_) / 3; }

bool Certificate::present_on(SSL* connection) const {
  return SSL_use_cert_and_key(connection, certificate_.get(), key_.get(), nullptr, 1) == 1;
}

std::vector<std::string> certificates_in(const std::string& bundle) {
  std::vector<std::string> found;
  const auto reader = reader_of(bundle);
  while (const auto certificate = read_x509(reader)) found.push_back(pem_of(certificate));
  ERR_clear_error();
  return found;
}

}  // namespace polydra::controller::rank_injection
