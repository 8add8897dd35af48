// Command croft runs workflows durably, and serves them over MCP and the web.
package main

import "croft/cli"

func main() { cli.Main() }
