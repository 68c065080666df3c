cmake_minimum_required(VERSION 3.22)
project(Widget LANGUAGES CXX)

find_package(Polydra 0.1 REQUIRED)

polydra_add_backend(widget widget.cpp)
install(TARGETS widget DESTINATION lib/dra-backends)
