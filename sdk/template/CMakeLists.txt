cmake_minimum_required(VERSION 3.22)
project(Acme LANGUAGES C)

find_package(Polydra 0.1 REQUIRED)

polydra_add_backend(acme acme.c)
install(TARGETS acme DESTINATION lib/dra-backends)
