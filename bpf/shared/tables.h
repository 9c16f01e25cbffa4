/*
 * Range tables: sorted, disjoint, immutable rows that user space derives from ELF and DWARF.
 * They are stored in chunks in one hash map, so that they take only the memory that they fill.
 */
#pragma once

#include <linux/types.h>

#define CHUNK_ROWS 64
#define MAX_CHUNKS 65536

/* A module's tables have consecutive ids, and addresses as its file gives them. */
enum module_table {
    TABLE_FRAMES,     /* code address -> frame_rule */
    TABLE_GLOBALS,    /* data address -> object */
    TABLE_FUNCTIONS,  /* code address -> function */
    TABLE_SLOTS,      /* slot_key() -> object */
    TABLE_SCOPES,     /* scope_key(), wherever a variable in the slot is in scope */
    TABLE_SUPPRESSED, /* tagged_key(subject, code address) */
    MODULE_TABLES,
};

enum segment_flag {
    SEGMENT_LIBC = 1 << 0,
    SEGMENT_REMOVABLE = 1 << 1,
};

struct segment {
    __u64 bias;
    __u32 first_table;
    __u32 flags;
};

enum cfa_rule {
    CFA_SP,
    CFA_BP,
    CFA_AT_BP, /* a realigned frame keeps its CFA in memory */
    CFA_SIGNAL,
};

enum bp_rule { BP_UNCHANGED, BP_AT_CFA, BP_AT_BP, BP_LOST };

struct frame_rule {
    __s32 cfa_offset;
    __s32 bp_offset;
    __u32 saved_bytes; /* of registers and return address, just below the CFA */
    __u8 cfa, bp;
};

struct object {
    __u64 slack; /* room past the row's end that a hidden object may use */
    __u32 id;
    __u32 exact;
};

struct jemalloc_tables {
    __u64 root, sizes;
};

struct range_row {
    __u64 start, end;
    union {
        struct segment segment;
        struct frame_rule frame;
        struct object object;
        struct jemalloc_tables jemalloc;
        __u64 musl_secret;
        __u32 function, binding;
    };
};

struct chunk_key {
    __u32 table, index;
};

struct chunk {
    __u32 row_count;
    __u32 chunk_count; /* of the whole table */
    __u64 start, end;  /* the keys that it answers for, gaps included */
    struct range_row rows[CHUNK_ROWS];
};

static inline __u64 slot_key(__u32 function, __s32 from_cfa)
{
    return (__u64)function << 32 | ((__u32)from_cfa ^ 0x80000000U);
}

static inline __u64 scope_key(__u32 slot, __u64 address)
{
    return (__u64)slot << 36 | (address & ((1ULL << 36) - 1));
}

/* In a process's callee table, the tag of each module's number, whose row holds its segment. */
#define MODULE_TAG 0xfffe
/* There too, a row for the allocator, if it is one of these. */
#define JEMALLOC_TAG 0xfffd
#define MUSL_TAG 0xfffc
/*
 * And each module's thread-local block, by its place in the reach below the thread pointer. Among a
 * module's globals, the tag of an offset in that block.
 */
#define THREAD_LOCAL_TAG 0xfffb
#define THREAD_LOCAL_REACH (16ULL << 20)

/* User addresses leave the top 16 bits free. */
static inline __u64 tagged_key(__u16 tag, __u64 address)
{
    return (__u64)tag << 48 | address;
}
