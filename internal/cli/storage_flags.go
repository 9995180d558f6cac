package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bucketlake/bucketlake/reader"
	"github.com/bucketlake/bucketlake/table"
)

// addStorageFlags gives each command the flags about S3 that apply to it.
func addStorageFlags(root *cobra.Command) {
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion", "bench", "demo": // these open no table of the user's
		case "stream", "drop-slot": // these have them among the settings of each table
		case "scan", "get", "changes", "join", "describe", "timeline", "files", "locate", "buckets":
			registerRequesterPays(cmd.Flags())
		default:
			registerStorageFlags(cmd.Flags())
		}
	}
}

// registerRequesterPays adds the one flag about S3 that a command which only reads has.
func registerRequesterPays(flags *pflag.FlagSet) {
	flags.Bool("requester-pays", false, "accept the charges of S3 buckets that bill their requesters")
}

// registerStorageFlags adds the flags about S3 for a command that writes. [storageOf] reads them.
func registerStorageFlags(flags *pflag.FlagSet) {
	flags.String("encryption", "", "the `kind` of server-side encryption for new S3 objects: AES256, aws:kms or aws:kms:dsse (default the bucket's)")
	flags.String("kms-key-id", "", "the KMS `key` for new S3 objects, which implies --encryption aws:kms")
	registerRequesterPays(flags)
}

// storageOf returns how a command reaches S3. A flag that the command lacks counts as not given.
func storageOf(cmd *cobra.Command) table.Storage {
	s := table.Storage{Logger: warningLogger(cmd)}
	s.Encryption, _ = cmd.Flags().GetString("encryption")
	s.KMSKeyID, _ = cmd.Flags().GetString("kms-key-id")
	s.RequesterPays, _ = cmd.Flags().GetBool("requester-pays")
	return s
}

func openReader(cmd *cobra.Command, location string) (*reader.Reader, error) {
	return reader.Open(cmd.Context(), location, &reader.Options{Storage: storageOf(cmd)})
}

// openToRead is openReader for a command whose next step is to plan a read.
func openToRead(cmd *cobra.Command, location string) (*reader.Reader, error) {
	return reader.Open(cmd.Context(), location, &reader.Options{Storage: storageOf(cmd), ReadAtOnce: true})
}
