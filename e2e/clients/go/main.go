// The exercise that exercise.py describes. Arguments: REMOTE, LOCAL.
package main

import (
	"fmt"
	"log"
	"os"
	"os/user"
	"path"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"
	kerberos "github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func send(writer *hdfs.FileWriter, source string) {
	must(writer.Write(must(os.ReadFile(source))))
	check(writer.Close())
}

// Logs in from the ticket cache if the site files ask for Kerberos.
func connect() *hdfs.Client {
	options := hdfs.ClientOptionsFromConf(must(hadoopconf.LoadFromEnvironment()))
	if options.KerberosClient == nil {
		options.User = must(user.Current()).Username
	} else {
		tickets := must(credentials.LoadCCache(os.Getenv("KRB5CCNAME")))
		realms := must(config.Load(os.Getenv("KRB5_CONFIG")))
		options.KerberosClient = must(kerberos.NewFromCCache(tickets, realms))
	}
	return must(hdfs.NewClient(options))
}

func main() {
	remote, local := os.Args[1], os.Args[2]
	client := connect()
	send(must(client.Create(path.Join(remote, "written"))), path.Join(local, "first"))
	send(must(client.Append(path.Join(remote, "written"))), path.Join(local, "second"))
	for _, entry := range must(client.ReadDir(remote)) {
		fmt.Println(entry.Size(), entry.Name())
		content := must(client.ReadFile(path.Join(remote, entry.Name())))
		check(os.WriteFile(path.Join(local, "fetched", entry.Name()), content, 0o600))
	}
}
