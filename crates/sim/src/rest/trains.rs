//! Merge trains.

use serde_json::{Value, json};

use super::{Call, Reply, created, ok};
use crate::error::{Failure, Outcome, require};
use crate::world::Target;
use crate::{Car, Kind, State};

impl Call<'_> {
    pub fn train_routes(&mut self, project: usize, path: &[&str]) -> Outcome<Reply> {
        require(self.world.is_ee(), Failure::no_route)?;
        let ["merge_requests", iid] = path else { return Err(Failure::no_route()) };
        let target = self.find(project, Kind::MergeRequest, iid)?;
        match self.method {
            "GET" => {
                let car = self.world.mr(target).car.as_ref();
                ok(self.car_json(target, car.ok_or_else(|| Failure::missing("Merge Train Merge Request"))?))
            }
            "POST" => {
                let (sha, squash) = (self.params.text("sha")?, self.params.flag("squash")?);
                self.world.join_train(self.user, target, sha.as_deref(), squash)?;
                let mut train = self.world.cars(project);
                train.retain(|(other, _)| self.world.mr(*other).target_branch == self.world.mr(target).target_branch);
                created(train.iter().map(|(target, car)| self.car_json(*target, car)).collect())
            }
            _ => Err(Failure::no_route()),
        }
    }

    fn car_json(&self, target: Target, car: &Car) -> Value {
        let mr = self.world.mr(target);
        let pipeline = car.pipeline.and_then(|id| self.world.projects[target.project].pipeline(id));
        let status = match pipeline {
            _ if mr.state == State::Merged => "merged",
            Some(_) => "fresh",
            None => "idle",
        };
        json!({
            "id": car.id, "merge_request": self.summary_json(target), "user": self.user_json(&car.user),
            "pipeline": pipeline.map(|pipeline| self.pipeline_json(target.project, pipeline)),
            "target_branch": mr.target_branch, "status": status,
        })
    }
}
