#include "core/http/key_pair_files.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "core/base/error.hpp"

namespace polydra::core {
namespace {

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

constexpr Duration reload_interval = 1s;

// Without this, OpenSSL would ask the terminal for an encrypted key's password.
int no_password(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*context*/) { return -1; }

Owned<BIO> open_pem(const char* setting, const fs::path& file) {
  std::string text;
  try {
    text = read_required_file(file, mib);
  } catch (const Error& error) {
    throw Error("{}: {}", setting, error.what());
  }
  Owned<BIO> reader(BIO_new(BIO_s_mem()), BIO_free_all);
  BIO_write(reader.get(), text.data(), static_cast<int>(text.size()));
  BIO_set_mem_eof_return(reader.get(), 0);
  return reader;
}

// What is left in this thread's queue of errors would be blamed on its next connection.
unsigned long take_openssl_error() {
  const auto code = ERR_peek_last_error();
  ERR_clear_error();
  return code;
}

}  // namespace

struct KeyPairFiles::Pair {
  Pair(const fs::path& certificate_file, const fs::path& key_file) {
    read_chain(certificate_file);
    key.reset(PEM_read_bio_PrivateKey(open_pem("metrics.tls_key", key_file).get(), nullptr,
                                      no_password, nullptr));
    const bool matches = key && X509_check_private_key(leaf.get(), key.get()) == 1;
    take_openssl_error();
    if (!key) {
      throw Error("metrics.tls_key: {} holds no private key in PEM form without a password",
                  key_file.native());
    }
    if (!matches) {
      throw Error("metrics.tls_key: {} is not the key of the first certificate in {}",
                  key_file.native(), certificate_file.native());
    }
    // A key that is too short, for one, would otherwise fail only at each handshake.
    const Owned<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
    if (context &&
        SSL_CTX_use_cert_and_key(context.get(), leaf.get(), key.get(), chain.get(), 1) == 1)
      return;
    const char* reason = ERR_reason_error_string(take_openssl_error());
    throw Error("metrics.tls_certificate: OpenSSL refuses {}: {}", certificate_file.native(),
                reason == nullptr ? "no reason given" : reason);
  }

  void read_chain(const fs::path& file) {
    const auto reader = open_pem("metrics.tls_certificate", file);
    while (auto* next = PEM_read_bio_X509(reader.get(), nullptr, no_password, nullptr))
      sk_X509_push(chain.get(), next);
    if (ERR_GET_REASON(take_openssl_error()) != PEM_R_NO_START_LINE)
      throw Error("metrics.tls_certificate: {} holds a damaged certificate", file.native());
    leaf.reset(sk_X509_shift(chain.get()));
    if (!leaf)
      throw Error("metrics.tls_certificate: {} holds no certificate in PEM form", file.native());
  }

  Owned<X509> leaf{nullptr, X509_free};
  Owned<STACK_OF(X509)> chain{sk_X509_new_null(),
                              [](STACK_OF(X509) * all) { sk_X509_pop_free(all, X509_free); }};
  Owned<EVP_PKEY> key{nullptr, EVP_PKEY_free};
};

KeyPairFiles::KeyPairFiles(fs::path certificate, fs::path key)
    : certificate_(std::move(certificate)), key_(std::move(key)) {
  load_if_changed();
}

void KeyPairFiles::load_if_changed() {
  // The stamps are taken before the read, so that a change in between is seen at the next check.
  const std::pair stamps(stamp_of(certificate_), stamp_of(key_));
  if (pair_.get() && stamps == stamps_) return;
  if (pair_.set(std::make_shared<const Pair>(certificate_, key_)))
    log::info("serving the new certificate in {}", certificate_.native());
  stamps_ = stamps;
}

void KeyPairFiles::reload() {
  try {
    load_if_changed();
    warnings_.clear();
  } catch (const std::exception& error) {
    warnings_.update(fmt::format("{}; the previous certificate stays in use", error.what()));
  }
}

bool KeyPairFiles::present_on(SSL* connection) {
  if (Clock::now() >= next_check_) {
    next_check_ = after(reload_interval);
    reloading_.run(50ms);
  }
  const auto pair = pair_.get();
  return SSL_use_cert_and_key(connection, pair->leaf.get(), pair->key.get(), pair->chain.get(),
                              1) == 1;
}

}  // namespace polydra::core
