/* A vendor's own library, which odd.c calls when it is built with UNRESOLVED. */
void vendor_library_init(void);
void vendor_library_init(void) {}
