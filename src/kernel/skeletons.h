/* To include before a skeleton of bpftool's. */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#ifdef __clang_analyzer__
/* The analyser assumes that no function in a system header frees its argument. */
void destroy_skeleton(struct bpf_object_skeleton *skeleton);
#define bpf_object__destroy_skeleton destroy_skeleton
#endif
