/* Stands in for any library of NVIDIA's driver but NVML. */
const char stub_file_name[] = "FFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFF";
