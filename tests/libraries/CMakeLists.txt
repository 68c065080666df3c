polydra_add_backend(odd odd.c)
polydra_add_backend(awkward awkward.cpp)
polydra_add_backend(everything everything.cpp)
polydra_add_backend(markup markup.cpp)

polydra_add_backend(without_entry odd.c)
target_compile_definitions(without_entry PRIVATE WITHOUT_ENTRY)
polydra_add_backend(unresolved odd.c)
target_compile_definitions(unresolved PRIVATE UNRESOLVED)
set_target_properties(without_entry unresolved PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# It is loaded ahead of any sanitizer's runtime, so it cannot use one.
add_library(kill_at_step MODULE kill_at_step.c)
set_target_properties(kill_at_step PROPERTIES PREFIX "")
target_compile_options(kill_at_step PRIVATE -fno-sanitize=all)
target_link_options(kill_at_step PRIVATE -fno-sanitize=all)
