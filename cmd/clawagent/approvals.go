package main

import (
	"errors"
	"fmt"
	"time"

	"clawagent/internal/printable"
	"clawagent/proto"
)

type approvalCmds struct {
	Approvals approvalsCmd `cmd:"" group:"Approvals" help:"List the requests that await your answer."`
	Approve   approveCmd   `cmd:"" group:"Approvals" help:"Let a request through."`
	Deny      denyCmd      `cmd:"" group:"Approvals" help:"Refuse a request."`
	Grants    grantsCmd    `cmd:"" group:"Approvals" help:"List the approvals, and the rights that were allowed, that are still in force."`
	Withdraw  withdrawCmd  `cmd:"" group:"Approvals" help:"End a grant."`
	SaveHost  saveHostCmd  `cmd:"" hidden:""`
}

// saveHostCmd is how the daemon, which never writes the config, carries out "always" on claw-run's terminal.
type saveHostCmd struct {
	Profile string `arg:""`
	Host    string `arg:""`
}

func (c saveHostCmd) Run(g *globals) error {
	return saveToProfile(g, c.Profile, map[string][]string{"egress": {c.Host}})
}

type approvalsCmd struct {
	jsonFlag
	Watch bool `short:"w" help:"Stay, and show each new request. Requests wait for you while this runs."`
}

func (c approvalsCmd) Run(g *globals) error {
	if c.Watch {
		return watch(g, c.JSON)
	}
	list, err := listApprovals(g)
	if err != nil && !errors.Is(err, proto.ErrNoDaemon) {
		return err
	}
	if c.JSON {
		return printJSON(list)
	}
	for _, a := range list {
		printApproval(a)
		fmt.Println()
	}
	if len(list) == 0 {
		fmt.Println("nothing awaits approval")
	} else {
		fmt.Println("answer with `clawagent approve ID [--for 10m]` or `clawagent deny ID`")
	}
	return nil
}

func listApprovals(g *globals) ([]proto.Approval, error) {
	list := []proto.Approval{}
	client, err := g.dial()
	if err != nil {
		return list, err
	}
	defer client.Close()
	for err = client.Request(proto.ListApprovals{}); err == nil; {
		var frame proto.Frame
		if frame, err = client.Receive(); err != nil || frame.Is(proto.Done{}) {
			break
		}
		list = append(list, proto.Approval{})
		err = frame.Decode(&list[len(list)-1])
	}
	return list, err
}

// printApproval never cuts a request.
func printApproval(a proto.Approval) {
	state := ""
	if a.Tainted || a.Outdated {
		state = ", tainted"
	}
	if !a.Waiting {
		state += ", refused until you approve"
	}
	fmt.Printf("%s  %s from session %s at %s%s\n",
		a.ID, a.Door, label(proto.Session{ID: a.Session, Name: a.Name}), a.AskedAt.Local().Format(time.TimeOnly), state)
	fmt.Println("  request:", printable.Text(a.Summary))
	if a.Dir != "" {
		fmt.Println("  in:     ", printable.Text(a.Dir))
	}
	fmt.Printf("  why:     %s (rule %s)\n", printable.Text(a.Reason), printable.Text(a.Rule))
	if a.Host != "" {
		fmt.Printf("  to keep: `clawagent approve %s --save` adds it to the profile %s\n", a.ID, printable.Text(a.Profile))
	}
	if size := len(a.Summary) + len(a.Dir) + len(a.Reason); size > 1000 {
		fmt.Printf("  note:    %s is %d bytes long; scroll up and read it from its start\n", a.ID, size)
	}
}

type approveCmd struct {
	ID      string         `arg:"" help:"The request's id."`
	For     *time.Duration `xor:"span" placeholder:"DURATION" help:"Also allow all that its rule asks about in its session, for this long, such as 10m."`
	Session bool           `xor:"span" help:"The same, for the rest of the session."`
	Save    bool           `xor:"span" help:"For a new host: allow it for the session, and add it to the profile."`
}

func (c approveCmd) Run(g *globals) error {
	if c.Save {
		return approveAndSave(g, c.ID)
	}
	m := proto.Answer{ID: c.ID, Choice: proto.ChooseOnce}
	if c.Session || c.For != nil {
		m.Choice = proto.ChooseRule
	}
	if c.For != nil {
		m.For = *c.For
		if m.For <= 0 {
			return errors.New("--for must be more than zero, such as 10m")
		}
	}
	return answer(g, m)
}

type denyCmd struct {
	ID string `arg:"" help:"The request's id."`
}

func (c denyCmd) Run(g *globals) error {
	return answer(g, proto.Answer{ID: c.ID, Choice: proto.ChooseDeny})
}

func answer(g *globals, m proto.Answer) error {
	var a proto.Approval
	if err := g.call(m, &a); err != nil {
		return err
	}
	printAnswer(m, a)
	return nil
}

func printAnswer(m proto.Answer, a proto.Approval) {
	if a.Outdated && (m.Choice == proto.ChooseOnce || m.Choice == proto.ChooseRule) {
		fmt.Println("not approved: the session has been tainted since it asked, so the request is judged again")
		return
	}
	request := printable.Text(a.Summary)
	switch m.Choice {
	case proto.ChooseDeny:
		fmt.Println("denied:", request)
		return
	case proto.ChooseRevoke:
		fmt.Println("denied, and revoked session", a.Session)
		return
	case proto.ChooseOnce:
		fmt.Println("approved once:", request)
	case proto.ChooseRule:
		span := "until it ends"
		if m.For > 0 {
			span = "for " + m.For.String()
		}
		granted := "rule " + a.Rule
		if a.Host != "" {
			granted = "the host " + a.Host
		}
		fmt.Printf("approved: %s\n%s is granted to session %s %s; `clawagent withdraw %s` takes that back\n",
			request, printable.Text(granted), a.Session, span, a.ID)
	}
	if !a.Waiting {
		fmt.Println("the call is no longer waiting; tell the agent to try it again")
	}
}

type grantsCmd struct{ jsonFlag }

func (c grantsCmd) Run(g *globals) error {
	grants := proto.ApprovalGrants{}
	if err := g.call(proto.ListGrants{}, &grants); err != nil && !errors.Is(err, proto.ErrNoDaemon) {
		return err
	}
	if c.JSON {
		return printJSON(grants)
	}
	if len(grants) == 0 {
		fmt.Println("no grants")
		return nil
	}
	rows := [][]string{{"ID", "SESSION", "COVERS", "ENDS", "GIVEN FOR"}}
	for _, grant := range grants {
		covers, ends := grant.Rule, "with the session"
		if grant.Once {
			covers = "one retry"
		}
		if !grant.ExpiresAt.IsZero() {
			ends = "in " + time.Until(grant.ExpiresAt).Round(time.Second).String()
		}
		rows = append(rows, []string{grant.ID, grant.Session, covers, ends, grant.Summary})
	}
	return printTable(rows)
}

type withdrawCmd struct {
	ID string `arg:"" help:"The grant's id."`
}

func (c withdrawCmd) Run(g *globals) error {
	if err := g.call(proto.Withdraw{ID: c.ID}, &proto.Done{}); err != nil {
		return err
	}
	fmt.Println("withdrew", c.ID)
	return nil
}

// channelRows are for status.
func channelRows(channels *[]proto.Channel) (rows [][]string) {
	if channels == nil {
		return nil
	}
	for _, c := range *channels {
		state := "up"
		if !c.Up {
			state = "down: " + c.Problem
		}
		rows = append(rows, []string{c.Name, state})
	}
	return rows
}
