#include "monitors/tally.h"

#define INDEXED_FROM 32

struct tally {
    GTree *entries;
    GHashTable *index; /* of the same, once a search of the tree takes longer */
    uint64_t total;
    const struct tally_entry *leader;
    bool leader_is_tied;
    uint64_t least_count, letters_at_least; /* unknown when the second is 0 */
    GTreeNode *cursor;
    uint64_t below_cursor;
};

static int compare_letters(const void *a, const void *b, void *unused)
{
    return datum_compare(a, b);
}

static void free_entry(void *entry)
{
    datum_free(entry);
    g_free(entry);
}

struct tally *tally_new()
{
    struct tally *tally = g_new0(struct tally, 1);

    tally->entries = g_tree_new_full(compare_letters, NULL, free_entry, NULL);
    return tally;
}

void tally_free(struct tally *tally)
{
    g_clear_pointer(&tally->index, g_hash_table_unref);
    g_tree_unref(tally->entries);
    g_free(tally);
}

static struct tally_entry *entry_of(GTreeNode *node)
{
    return g_tree_node_key(node);
}

static void note_least(struct tally *tally, uint64_t count)
{
    if (count < tally->least_count) {
        tally->least_count = count;
        tally->letters_at_least = 0;
    }
    tally->letters_at_least += count == tally->least_count;
}

static gboolean are_same_letters(const void *a, const void *b)
{
    return datum_compare(a, b) == 0;
}

static struct tally_entry *add_letter(struct tally *tally, struct datum letter)
{
    struct tally_entry *entry =
        g_memdup2(&(struct tally_entry){datum_copy(letter), 0}, sizeof(*entry));

    g_tree_insert(tally->entries, entry, entry);
    if (tally->index) {
        g_hash_table_add(tally->index, entry);
    } else if (tally_letters(tally) == INDEXED_FROM) {
        tally->index = g_hash_table_new((GHashFunc)datum_hash, are_same_letters);
        for (GTreeNode *node = g_tree_node_first(tally->entries); node;
             node = g_tree_node_next(node))
            g_hash_table_add(tally->index, entry_of(node));
    }
    return entry;
}

bool tally_add(struct tally *tally, struct datum letter, uint64_t count, bool may_grow)
{
    struct tally_entry *entry = tally->index ? g_hash_table_lookup(tally->index, &letter)
                                             : g_tree_lookup(tally->entries, &letter);
    bool is_new = !entry;

    if (is_new && !may_grow)
        return true;
    if (is_new)
        entry = add_letter(tally, letter);
    if (tally->letters_at_least && is_new)
        note_least(tally, count);
    else if (tally->letters_at_least)
        tally->letters_at_least -= entry->count == tally->least_count;
    entry->count += count;
    tally->total += count;

    if (!tally->leader || entry == tally->leader || entry->count > tally->leader->count) {
        tally->leader = entry;
        tally->leader_is_tied = false;
    } else if (entry->count == tally->leader->count) {
        tally->leader_is_tied = true;
    }
    if (tally->cursor && datum_compare(&letter, &entry_of(tally->cursor)->letter) < 0)
        tally->below_cursor += count;
    return is_new;
}

size_t tally_letters(const struct tally *tally)
{
    return g_tree_nnodes(tally->entries);
}

uint64_t tally_total(const struct tally *tally)
{
    return tally->total;
}

struct datum tally_mode(const struct tally *tally)
{
    return tally->leader && !tally->leader_is_tied ? tally->leader->letter : datum_undefined();
}

struct datum tally_at_rank(struct tally *tally, uint64_t rank)
{
    if (!rank || rank > tally->total)
        return datum_undefined();
    tally->cursor = tally->cursor ?: g_tree_node_first(tally->entries);
    while (rank <= tally->below_cursor) {
        tally->cursor = g_tree_node_previous(tally->cursor);
        tally->below_cursor -= entry_of(tally->cursor)->count;
    }
    while (rank > tally->below_cursor + entry_of(tally->cursor)->count) {
        tally->below_cursor += entry_of(tally->cursor)->count;
        tally->cursor = g_tree_node_next(tally->cursor);
    }
    return entry_of(tally->cursor)->letter;
}

long double tally_spread(struct tally *tally)
{
    if (!tally->letters_at_least) {
        tally->least_count = UINT64_MAX;
        for (GTreeNode *node = g_tree_node_first(tally->entries); node;
             node = g_tree_node_next(node))
            note_least(tally, entry_of(node)->count);
    }
    return tally->leader ? (long double)tally->leader->count / tally->least_count : 0;
}

GArray *tally_entries(const struct tally *tally)
{
    GArray *entries = NEW_ARRAY(struct tally_entry);

    for (GTreeNode *node = g_tree_node_first(tally->entries); node; node = g_tree_node_next(node))
        g_array_append_vals(entries, entry_of(node), 1);
    return entries;
}
