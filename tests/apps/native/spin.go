// Burns CPU in a goroutine until its input ends.
package main

import (
	"fmt"
	"io"
	"os"
)

var sum int

//go:noinline
func burn() {
	for i := 0; i < 1000000; i++ {
		sum += i
	}
}

func work() {
	for {
		burn()
	}
}

func main() {
	go work()
	fmt.Println("ready")
	io.Copy(io.Discard, os.Stdin)
}
