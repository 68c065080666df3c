# Sets `version`. It is stated once, in the chart, because Helm can read it from nowhere else.
set(chart "${CMAKE_CURRENT_LIST_DIR}/helm/polydra/Chart.yaml")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${chart}")
file(STRINGS "${chart}" version REGEX "^version: ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
