polydra_add_backend(fake fake.cpp)
