add_executable(polydra-copy-if-present copy_if_present.cpp)
# Only the image has a use for it.
install(TARGETS polydra-copy-if-present DESTINATION libexec/polydra COMPONENT image EXCLUDE_FROM_ALL)
