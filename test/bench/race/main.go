// Command race runs commands in turn and prints each one's median time in nanoseconds.
//
//	race ROUNDS PAUSE COMMAND... , COMMAND...
//
// Each reads the file named by $INPUT.
package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"time"
)

func main() {
	rounds, _ := strconv.Atoi(os.Args[1])
	pause, _ := time.ParseDuration(os.Args[2])
	commands := [][]string{nil}
	for _, word := range os.Args[3:] {
		if word == "," {
			commands = append(commands, nil)
		} else {
			commands[len(commands)-1] = append(commands[len(commands)-1], word)
		}
	}
	times := make([][]time.Duration, len(commands))
	for range rounds {
		for i, args := range commands {
			input, err := os.Open(cmp.Or(os.Getenv("INPUT"), os.DevNull))
			if err != nil {
				log.Fatal(err)
			}
			cmd := exec.Command(args[0], args[1:]...)
			cmd.Stdin, cmd.Stdout, cmd.Stderr = input, os.Stderr, os.Stderr
			time.Sleep(pause)
			began := time.Now()
			if err := cmd.Run(); err != nil {
				log.Fatal(args, err)
			}
			times[i] = append(times[i], time.Since(began))
			_ = input.Close()
		}
	}
	for _, list := range times {
		slices.Sort(list)
		fmt.Println(int64(list[len(list)/2]))
	}
}
