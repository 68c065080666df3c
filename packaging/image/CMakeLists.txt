add_executable(polydra-copy-if-present copy_if_present.cpp)
# Only the container image needs this program.
install(TARGETS polydra-copy-if-present DESTINATION libexec/polydra COMPONENT image EXCLUDE_FROM_ALL)
