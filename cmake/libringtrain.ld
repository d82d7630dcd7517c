/* GNU ld script, installed as libringtrain.so.
   The linker does not resolve a program's symbols through a library's own dependencies, so
   -lringtrain has to name every library. They are in the same folder as this file. */
INPUT(libringtrain.so.0 libringtrain_comm.so libringtrain_compute.so)
