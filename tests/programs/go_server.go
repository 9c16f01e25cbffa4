// An HTTP server whose handler calls C, on buffers of both languages, from stacks that move.
package main

/*
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

static void greet(char *into, const char *name)
{
    struct timeval now;
    char line[64];

    gettimeofday(&now, NULL);
    sprintf(line, "hello %.40s", name);
    strcpy(into, line);
}
*/
import "C"

import (
	"net/http"
	"os"
	"os/user"
	"unsafe"
)

//go:noinline
func descend(depth int) int {
	var ballast [256]byte
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + int(ballast[depth]) + 1
}

func handle(reply http.ResponseWriter, request *http.Request) {
	name, inC, inGo := C.CString(request.Host), (*C.char)(C.malloc(64)), make([]C.char, 64)
	defer C.free(unsafe.Pointer(name))
	defer C.free(unsafe.Pointer(inC))

	C.greet(inC, name)
	C.greet(&inGo[0], name)
	root, err := user.LookupId("0")
	if err != nil || root.Username != "root" || descend(100) != 100 ||
		C.GoString(inC) != "hello "+request.Host || C.GoString(&inGo[0]) != C.GoString(inC) {
		reply.WriteHeader(http.StatusInternalServerError)
	}
}

func main() {
	panic(http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(handle)))
}
