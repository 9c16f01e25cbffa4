/* One HTML file with the style, the data and the script, which can load nothing else. */
#include "audit/data.h"

/* The Makefile joins page/ into these files. */
static const char page_style[] = {
#embed "page.css" suffix(, 0)
};
static const char page_script[] = {
#embed "page.js" suffix(, 0)
};

static char *digest_of(const char *text)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[32];
    gsize size = sizeof(digest);

    g_checksum_update(checksum, (const guchar *)text, -1);
    g_checksum_get_digest(checksum, digest, &size);
    return g_base64_encode(digest, size);
}

/* In JSON a < can only be inside a string, and without one nothing can end the element. */
static void append_inert(GString *page, const char *json)
{
    for (const char *end; *(end = strchrnul(json, '<')); json = end + 1)
        g_string_append(g_string_append_len(page, json, end - json), "\\u003c");
    g_string_append(page, json);
}

char *audit_page(struct audit *audit, const struct totals *totals)
{
    g_autoptr(GString) data = g_string_new(NULL);
    g_autofree char *script_digest = digest_of(page_script), *style_digest = digest_of(page_style);
    GString *page = g_string_new(NULL);

    put_data(&(struct sink){IN_MEMORY, .is_json = true, .record = data}, audit, totals);
    g_string_printf(page,
                    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                    "script-src 'sha256-%s'; style-src 'sha256-%s'\">\n"
                    "<meta name=\"viewport\" content=\"width=device-width\">\n"
                    "<title>contrace report</title>\n<style>%s</style>\n"
                    "<body>\n<noscript>This report needs JavaScript.</noscript>\n"
                    "<script id=\"data\" type=\"application/json\">",
                    script_digest, style_digest, page_style);
    append_inert(page, data->str);
    g_string_append_printf(page, "</script>\n<script type=\"module\">%s</script>\n</html>\n",
                           page_script);
    return g_string_free(page, false);
}
